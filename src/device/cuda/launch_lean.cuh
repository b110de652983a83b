#pragma once

// A kernel that mostly waits for memory gains more from many resident threads than from many registers. A .cu file
// names it with KRYLITH_LEAN_KERNEL, and says how many of its blocks a multiprocessor is to hold: four at most, for the
// sake of Turing.

#include "device/cuda/launch.cuh"

namespace krylith::cuda {

template <class K, int Blocks>
__global__ void __launch_bounds__(block_size, Blocks)
    lean_elements(const int* skip, Index count, K kernel, Meeting meet) {
    run_share(skip, count, kernel, meet, {blockIdx.x, gridDim.x});
}

template <int Blocks, class K>
void launch_lean(Queue& queue, const int* skip, Index count, const K& kernel, ResultOf<K>* result) {
    if (count == 0 && result == nullptr) return;
    const unsigned grid =
        grid_for(ceil_divide<Index>(count, block_size), resident_blocks<lean_elements<K, Blocks>>(queue));
    lean_elements<K, Blocks>
        <<<grid, block_size, 0, queue.stream()>>>(skip, count, kernel, meeting(queue, result, false));
    check(cudaGetLastError(), "launching a kernel");
}

}  // namespace krylith::cuda

/// Compiles a kernel for the GPU. Use it inside namespace krylith.
#define KRYLITH_LEAN_KERNEL(blocks, ...)                                                           \
    template <>                                                                                    \
    void cuda::launch(cuda::Queue& queue, const int* skip, Index count, const __VA_ARGS__& kernel, \
                      ResultOf<__VA_ARGS__>* result) {                                             \
        cuda::launch_lean<(blocks)>(queue, skip, count, kernel, result);                           \
    }
