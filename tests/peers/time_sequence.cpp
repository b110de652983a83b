// time_sequence SYSTEM.h5 SOLVES [OPTION VALUE]...: the time of so many solves with the real matrix /A, with recycling
// and without. The right-hand sides are first unrelated, and then a source that moves, with the last x as the guess.
#include <fmt/core.h>

#include <algorithm>
#include <krylith/krylith.hpp>

#include "core/types.hpp"

namespace {

using krylith::Index;

struct Totals {
    double seconds = 0;
    Index iterations = 0;
    krylith::Report last;
};

Totals run(const krylith::FileObject& a, krylith::Options options, const char* recycle, bool moves, int solves) {
    krylith::Solver<double> solver(MPI_COMM_WORLD, options.set("recycle", recycle));
    solver.setup({a.offsets, a.columns, std::get<std::span<const double>>(a.values)});
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const Index rows = std::ssize(a.offsets) - 1;
    std::vector<double> b(rows);
    std::vector<double> x(rows);
    Totals totals;
    for (int step = 0; step < solves; ++step) {
        for (Index i = 0; i < rows; ++i) {
            const double distance = static_cast<double>(i) / static_cast<double>(rows) - 0.3 - 0.003 * step;
            b[i] = moves ? 1 / (1 + 50 * distance * distance) : krylith::noise(step + Index{solves} * rank, i);
        }
        if (!moves) std::ranges::fill(x, 0);
        totals.last = solver.solve(b, x);
        if (!totals.last.converged) throw std::runtime_error(totals.last.diagnosis);
        totals.seconds += totals.last.seconds.solve;
        totals.iterations += totals.last.iterations;
    }
    return totals;
}

}  // namespace

int main(int argc, char** argv) try {
    MPI_Init(&argc, &argv);
    if (argc < 3 || argc % 2 == 0) throw std::runtime_error("usage: time_sequence SYSTEM.h5 SOLVES [OPTION VALUE]...");
    const krylith::FileObject a = krylith::load(MPI_COMM_WORLD, std::string(argv[1]) + ":/A").front();
    const int solves = std::stoi(argv[2]);
    krylith::Options options;
    for (int i = 3; i < argc; i += 2) options.set(argv[i], argv[i + 1]);
    run(a, options, "auto", true, 3);  // loads the kernels
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (const bool moves : {false, true}) {
        const Totals off = run(a, options, "off", moves, solves);
        const Totals on = run(a, options, "auto", moves, solves);
        if (rank != 0) continue;
        fmt::print("{} with {}, {}: off {:.4f} s in {} iterations, auto {:.4f} s in {}, ratio {:.3f}\n", on.last.method,
                   on.last.preconditioner, moves ? "moving source" : "unrelated", off.seconds, off.iterations,
                   on.seconds, on.iterations, on.seconds / off.seconds);
    }
    MPI_Finalize();
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
