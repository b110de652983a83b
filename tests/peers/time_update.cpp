// time_update SYSTEM.h5...: the time that --method lu takes to factor /A again after an update of its values, the best
// of three. It is the whole set-up after the upload, to set beside a peer's numerical factorisation.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <krylith/krylith.hpp>

namespace {

template <class T>
void time_update(const std::string& name, const krylith::FileObject& a, std::span<const T> values) {
    krylith::Solver<T> solver(MPI_COMM_WORLD, {{"method", "lu"}});
    solver.setup({a.offsets, a.columns, values});
    const std::vector<T> b(a.offsets.size() - 1, 0);
    std::vector<T> changed(values.begin(), values.end());
    double least = HUGE_VAL;
    for (int round = 0; round < 3; ++round) {
        for (T& value : changed) value *= 1.1;
        solver.update({a.offsets, a.columns, std::span<const T>(changed)});
        std::vector<T> x = b;
        least = std::min(least, solver.solve(b, x).seconds.setup);
    }
    fmt::print("{}: {:.4f} s\n", name, least);
}

}  // namespace

int main(int argc, char** argv) try {
    MPI_Init(&argc, &argv);
    for (const std::string name : std::span(argv + 1, argv + argc)) {
        const krylith::FileObject a = krylith::load(MPI_COMM_WORLD, name + ":/A").front();
        if (const auto* real = std::get_if<std::span<const double>>(&a.values)) {
            time_update(name, a, *real);
        } else {
            time_update(name, a, std::get<std::span<const std::complex<double>>>(a.values));
        }
    }
    MPI_Finalize();
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
