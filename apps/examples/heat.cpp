// The heat equation on the unit square, by backward Euler with a step that grows. The matrix keeps its pattern, so
// each step after the first only updates its values.
//
//     mpirun -n 4 example_heat [POINTS_PER_SIDE [OPTION VALUE]...]
#include <cstdio>
#include <krylith/krylith.hpp>

namespace {

/// The five-point Laplacian, for the grid points from `first` to `end`.
struct Stencil {
    std::vector<std::int64_t> offsets{0};
    std::vector<std::int64_t> columns;
    std::vector<double> weights;

    Stencil(std::int64_t n, std::int64_t first, std::int64_t end) {
        for (std::int64_t point = first; point < end; ++point) {
            add(point >= n, point - n, -1);
            add(point % n > 0, point - 1, -1);
            add(true, point, 4);
            add(point % n < n - 1, point + 1, -1);
            add(point < n * n - n, point + n, -1);
            offsets.push_back(std::ssize(columns));
        }
    }

    void add(bool inside, std::int64_t column, double weight) {
        if (!inside) return;
        columns.push_back(column);
        weights.push_back(weight);
    }
};

bool simulate(std::int64_t n, const krylith::Options& options) {
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const std::int64_t first = n * n * rank / ranks;
    const std::int64_t end = n * n * (rank + 1) / ranks;
    const Stencil stencil(n, first, end);
    const double h = 1 / static_cast<double>(n + 1);

    std::vector<double> u(end - first, 1);  // hot inside, and held at zero on the edge
    krylith::Solver<double> solver(MPI_COMM_WORLD, options);
    double time = 0;
    for (int step = 0; step < 5; ++step) {
        const double dt = 0.01 * (step + 1);
        std::vector<double> values = stencil.weights;  // I + dt L
        for (double& value : values) value = (value > 0 ? 1 : 0) + value * dt / (h * h);
        if (step == 0) {
            solver.setup({stencil.offsets, stencil.columns, values});
        } else {
            solver.update({stencil.offsets, stencil.columns, values});
        }

        const std::vector<double> before = u;
        const krylith::Report report = solver.solve(before, u);  // u comes as the guess
        time += dt;
        if (rank == 0) {
            std::printf("t = %.2f: %s after %lld iterations of %s with %s; upload %.2f, set-up %.2f, solve %.2f ms\n",
                        time, report.reason.c_str(), static_cast<long long>(report.iterations), report.method.c_str(),
                        report.preconditioner.c_str(), 1e3 * report.seconds.upload, 1e3 * report.seconds.setup,
                        1e3 * report.seconds.solve);
        }
        if (!report.converged) return false;
    }
    return true;
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    bool converged = false;
    try {
        krylith::Options options;
        for (int i = 2; i + 1 < argc; i += 2) options.set(argv[i], argv[i + 1]);
        converged = simulate(argc > 1 ? std::stoll(argv[1]) : 50, options);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
    return converged ? 0 : 1;
}
