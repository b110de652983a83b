#include "device/cuda/launch.cuh"
#include "precond/amg/packed_transfer_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(amg::PackEntries)

namespace cuda {

__global__ void __launch_bounds__(block_size)
    multiply_packed(const int* skip, unsigned rows, const __grid_constant__ amg::MultiplyPacked kernel) {
    const unsigned row = blockIdx.x * block_size + threadIdx.x;
    if (!skipped(skip) && row < rows) kernel(row);
}

void launch(Queue& queue, const int* skip, Index rows, const amg::MultiplyPacked& kernel,
            ResultOf<amg::MultiplyPacked>* /*nothing*/) {
    if (rows == 0) return;
    multiply_packed<<<ceil_divide<Index>(rows, block_size), block_size, 0, queue.stream()>>>(skip, rows, kernel);
    check(cudaGetLastError(), "launching a sparse product");
}

}  // namespace cuda
}  // namespace krylith
