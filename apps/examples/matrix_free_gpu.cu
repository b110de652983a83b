// The problem of matrix_free.cpp on one GPU. The vectors never leave it, and the operator is a kernel.
//
//     example_matrix_free_gpu
#include <thrust/device_vector.h>

#include <cstdio>
#include <krylith/krylith.hpp>

namespace {

constexpr int rows = 255;
constexpr double h = 1.0 / (rows + 1);

__global__ void laplacian(const double* u, double* y) {
    const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (i < rows) y[i] = (2 * u[i] - (i > 0 ? u[i - 1] : 0) - (i + 1 < rows ? u[i + 1] : 0)) / (h * h);
}

void apply(std::span<const double> u, std::span<double> y, cudaStream_t stream) {
    laplacian<<<(rows + 127) / 128, 128, 0, stream>>>(u.data(), y.data());
}

bool solve() {
    thrust::device_vector<double> f(rows, 2);
    thrust::device_vector<double> u(rows, 0);
    krylith::Solver<double> solver(MPI_COMM_SELF, {{"device", "gpu"}, {"rtol", "1e-10"}});
    solver.setup({.rows = rows, .apply = apply, .symmetry = krylith::Symmetry::definite});
    const krylith::Report report = solver.solve({f.data().get(), rows}, {u.data().get(), rows});
    const double middle = u[rows / 2];
    std::printf("%s by %s, and u(1/2) = %.9f\n", report.reason.c_str(), report.method.c_str(), middle);
    return report.converged && std::fabs(middle - 0.25) < 1e-8;
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    bool solved = false;
    try {
        solved = solve();
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
    }
    MPI_Finalize();
    return solved ? 0 : 1;
}
