// -u'' = 2 on (0, 1) with zero ends, with no matrix stored. The operator exchanges its own halo, and the answer is
// x (1 - x).
//
//     mpirun -n 4 example_matrix_free
#include <cmath>
#include <cstdio>
#include <krylith/krylith.hpp>

namespace {

constexpr int rows = 40;  // on each rank

bool solve() {
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    const int right = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    const double h = 1.0 / (rows * ranks + 1);

    const auto laplacian = [=](std::span<const double> u, std::span<double> y, krylith::CudaStream /*stream*/) {
        double before = 0;
        double after = 0;
        MPI_Sendrecv(&u.back(), 1, MPI_DOUBLE, right, 0, &before, 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Sendrecv(&u.front(), 1, MPI_DOUBLE, left, 0, &after, 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        for (int i = 0; i < rows; ++i) {
            y[i] = (2 * u[i] - (i > 0 ? u[i - 1] : before) - (i + 1 < rows ? u[i + 1] : after)) / (h * h);
        }
    };

    // A callback gets the memory in which the solver works, and this one needs the host's.
    krylith::Solver<double> solver(MPI_COMM_WORLD, {{"device", "cpu"}, {"rtol", "1e-10"}});
    solver.setup({.rows = rows, .apply = laplacian, .symmetry = krylith::Symmetry::definite});
    std::vector<double> u(rows);
    const krylith::Report report = solver.solve(std::vector<double>(rows, 2), u);

    double error = 0;
    for (int i = 0; i < rows; ++i) {
        const double x = (rank * rows + i + 1) * h;
        error = std::fmax(error, std::fabs(u[i] - x * (1 - x)));
    }
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0)
        std::printf("%s by %s, with an error of %.1e\n", report.reason.c_str(), report.method.c_str(), error);
    return report.converged && error < 1e-8;
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    bool solved = false;
    try {
        solved = solve();
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
    return solved ? 0 : 1;
}
