// time_update [NAME=VALUE...] SYSTEM.h5...: what a set-up costs after new values for /A, beside the first, with the
// steps that then follow and those after a fresh set-up. b is all ones. The times leave out the upload. Each is the
// best of three, and of a solver's first update. With method=lu, it is the time to set beside a peer's numerical
// factorisation. The options go to the solver, but for change=WORD, which selects the changes whose names have the
// word.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <krylith/krylith.hpp>
#include <numbers>

#include "core/types.hpp"

namespace {

using Index = std::int64_t;

/// Multiplies each coupling by a factor, which does not depend on the order of row and column.
struct Change {
    const char* name;
    std::function<double(Index, Index)> factor;
    double shift = 0;  ///< added to the diagonal, as a part of it
};

/// Rows are taken for the cells of a cube, in their usual order.
std::vector<Change> changes_for(Index rows) {
    const auto edge = std::max<Index>(1, std::llround(std::cbrt(static_cast<double>(rows))));
    std::vector<double> wave(edge);
    for (Index i = 0; i < edge; ++i)
        wave[i] = std::sin(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(edge));
    const auto field = [=](Index i) { return wave[i % edge] * wave[i / edge % edge] + wave[i / edge / edge % edge]; };
    const auto random = [](Index i, Index j) { return (krylith::noise(std::min(i, j), std::max(i, j)) + 1) / 2; };
    return {{"all times 1.1", [](Index, Index) { return 1.1; }},
            {"diagonal up by 1%", [](Index, Index) { return 1.0; }, 0.01},
            {"diagonal up by 10%", [](Index, Index) { return 1.0; }, 0.1},
            {"smooth field, 1 to 100", [=](Index i, Index j) { return std::pow(10.0, 1 + (field(i) + field(j)) / 4); }},
            {"random factors, 1 to 100", [=](Index i, Index j) { return std::pow(100.0, random(i, j)); }},
            {"one direction times 100", [](Index i, Index j) { return std::abs(i - j) == 1 ? 100.0 : 1.0; }}};
}

/// Each row's sum changes as its diagonal would. All but the first three changes are meant for scalar diffusion.
template <class T>
std::vector<T> changed(const krylith::FileObject& a, std::span<const T> values, Index first_row, const Change& change) {
    std::vector<T> result(values.begin(), values.end());
    const Index rows = std::ssize(a.offsets) - 1;
#pragma omp parallel for
    for (Index i = 0; i < rows; ++i) {
        const Index row = first_row + i;
        const double own = change.factor(row, row);
        T excess = 0;
        T* diagonal = nullptr;
        for (Index k = a.offsets[i]; k < a.offsets[i + 1]; ++k) {
            if (a.columns[k] == row) diagonal = &result[k];
            result[k] *= change.factor(row, a.columns[k]);
            excess += result[k] - own * values[k];
        }
        if (diagonal != nullptr) *diagonal = (*diagonal - excess) * (1 + change.shift);
    }
    return result;
}

template <class T>
void time_updates(const krylith::FileObject& a, std::span<const T> values, const krylith::Options& options,
                  const std::string& word) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Index rows = std::ssize(a.offsets) - 1;
    const std::vector<T> b(rows, 1);
    Index first_row = 0;
    MPI_Exscan(&rows, &first_row, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &rows, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);

    krylith::Solver<T> solver(MPI_COMM_WORLD, options);
    std::vector<T> x(b.size());
    const auto solve = [&](krylith::Report& best) {
        std::ranges::fill(x, T{0});
        krylith::Report report = solver.solve(b, x);
        if (best.method.empty() || report.seconds.setup < best.seconds.setup) best = std::move(report);
    };
    const auto describe = [](const krylith::Report& report) {
        return fmt::format("{:.4f} + {:.4f} s, {} steps with {}{}", report.seconds.setup, report.seconds.solve,
                           report.iterations, report.preconditioner, report.converged ? "" : ", in vain");
    };
    for (const Change& change : changes_for(rows)) {
        if (std::string_view(change.name).find(word) == std::string_view::npos) continue;
        const std::vector<T> next = changed(a, values, rank == 0 ? 0 : first_row, change);
        krylith::Report first;
        krylith::Report updated;
        krylith::Report fresh;
        for (int round = 0; round < 3; ++round) {
            solver.setup({a.offsets, a.columns, values});
            solve(first);
            solver.update({a.offsets, a.columns, std::span<const T>(next)});
            solve(updated);
        }
        solver.setup({a.offsets, a.columns, std::span<const T>(next)});
        solve(fresh);
        if (rank != 0) continue;
        fmt::print("  {}: first {}; update {}; ratio {:.2f}; afresh {}\n", change.name, describe(first),
                   describe(updated), updated.seconds.setup / first.seconds.setup, describe(fresh));
        for (const std::string& note : updated.notes) {
            if (note.starts_with("multigrid")) fmt::print("    {}\n", note);
        }
    }
}

}  // namespace

int main(int argc, char** argv) try {
    MPI_Init(&argc, &argv);
    krylith::Options options{{"recycle", "off"}};
    std::string word;
    for (const std::string argument : std::span(argv + 1, argv + argc)) {
        if (const std::size_t sign = argument.find('='); sign != std::string::npos) {
            const std::string name = argument.substr(0, sign);
            name == "change" ? void(word = argument.substr(sign + 1))
                             : void(options.set(name, argument.substr(sign + 1)));
            continue;
        }
        const krylith::FileObject a = krylith::load(MPI_COMM_WORLD, argument + ":/A").front();
        std::visit(
            [&]<class Values>(const Values& values) {
                if constexpr (std::is_same_v<Values, std::span<const double>> ||
                              std::is_same_v<Values, std::span<const std::complex<double>>>)
                    time_updates(a, values, options, word);
            },
            a.values);
    }
    MPI_Finalize();
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
