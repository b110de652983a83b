#pragma once

// Runs the kernels of device/kernel.hpp on the GPU. A .cu file names each with KRYLITH_KERNEL.

#include <algorithm>

#include "device/cuda/launch.hpp"
#include "device/cuda/queue.hpp"

namespace krylith::cuda {

inline constexpr int warp_size = 32;
inline constexpr int block_size = 256;
inline constexpr int block_warps = block_size / warp_size;
inline constexpr unsigned whole_warp = ~0U;
inline constexpr int most_reduced_words = 32;

__device__ inline bool skipped(const int* flag) { return flag != nullptr && *flag != 0; }

/// How many blocks of a kernel the GPU holds at once.
template <auto Kernel>
Index resident_blocks(const Queue& queue) {
    static const int on_one_multiprocessor = [] {
        int blocks = 0;
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, Kernel, block_size, 0), "loading a kernel");
        return blocks;
    }();
    return Index{on_one_multiprocessor} * queue.multiprocessors();
}

/// A grid for `wanted` blocks of work, with at most `most` blocks that each get nearly the same share.
inline unsigned grid_for(Index wanted, Index most) {
    return wanted == 0 ? 1 : static_cast<unsigned>(ceil_divide(wanted, ceil_divide(wanted, most)));
}

/// Where the blocks of a reducing kernel meet.
struct Meeting {
    double* partials;
    unsigned* arrivals;
    double* result;
    bool continues;  ///< merges with what `result` holds
};

/// A block's place among those that work on one kernel.
struct Blocks {
    unsigned own;
    unsigned count;
};

template <class Result>
Meeting meeting(const Queue& queue, Result* result, bool continues) {
    return {queue.partials(), queue.arrivals(), reinterpret_cast<double*>(result), continues};
}

/// Merges the words of all threads of a block, into thread 0.
template <class Rule, int Words>
__device__ void merge_in_block(double (&words)[Words]) {
    __shared__ double of_warp[block_warps][Words];
#pragma unroll
    for (int w = 0; w < Words; ++w) {
#pragma unroll
        for (int distance = warp_size / 2; distance > 0; distance /= 2) {
            words[w] = Rule::merge(words[w], __shfl_down_sync(whole_warp, words[w], distance));
        }
        if (threadIdx.x % warp_size == 0) of_warp[threadIdx.x / warp_size][w] = words[w];
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < block_warps; ++warp) {
#pragma unroll
            for (int w = 0; w < Words; ++w) words[w] = Rule::merge(words[w], of_warp[warp][w]);
        }
    }
    __syncthreads();
}

/// Merges every thread's result. The last block to finish merges those of all blocks, in a fixed order.
template <class K>
__device__ void merge_in_grid(const ResultOf<K>& mine, const Meeting& meet, Blocks blocks = {blockIdx.x, gridDim.x}) {
    using Rule = Reduction<K>;
    if constexpr (Rule::words > 0) {
        static_assert(Rule::words <= most_reduced_words);
        double words[Rule::words];
        memcpy(words, &mine, sizeof words);
        merge_in_block<Rule>(words);
        bool last = false;
        if (threadIdx.x == 0) {
            for (int w = 0; w < Rule::words; ++w) meet.partials[w * blocks.count + blocks.own] = words[w];
            __threadfence();
            last = atomicInc(meet.arrivals, blocks.count - 1) == blocks.count - 1;
            __threadfence();
        }
        if (!__syncthreads_or(last)) return;
        for (double& word : words) word = 0;
#pragma unroll 4
        for (unsigned block = threadIdx.x; block < blocks.count; block += block_size) {
#pragma unroll
            for (int w = 0; w < Rule::words; ++w) {
                words[w] = Rule::merge(words[w], __ldcg(meet.partials + w * blocks.count + block));
            }
        }
        merge_in_block<Rule>(words);
        if (threadIdx.x != 0) return;
        for (int w = 0; w < Rule::words; ++w) {
            meet.result[w] = meet.continues ? Rule::merge(meet.result[w], words[w]) : words[w];
        }
    }
}

template <class K>
__device__ __forceinline__ void run_share(const int* skip, Index count, K kernel, Meeting meet, Blocks blocks) {
    if constexpr (TeamKernel<K>) {
        // All threads read the flag before any can set it.
        if (__syncthreads_or(skipped(skip))) return;
        kernel(Team{static_cast<int>(threadIdx.x), block_size});
    } else {
        if (skipped(skip)) return;
        prepare(kernel);
        ResultOf<K> result{};
        const Index threads = Index{blocks.count} * block_size;
        for (Index i = Index{blocks.own} * block_size + threadIdx.x; i < count; i += threads) {
            if constexpr (Reduction<K>::words > 0) {
                kernel(i, result);
            } else {
                kernel(i);
            }
        }
        merge_in_grid<K>(result, meet, blocks);
    }
}

template <class K>
__global__ void __launch_bounds__(block_size) over_elements(const int* skip, Index count, K kernel, Meeting meet) {
    run_share(skip, count, kernel, meet, {blockIdx.x, gridDim.x});
}

/// Neighbouring blocks take the same elements of different vectors.
template <class K>
__global__ void __launch_bounds__(block_size)
    batched(const int* skip, Index count, const __grid_constant__ Batched<K> kernels, Meeting meet) {
    if (skipped(skip)) return;
    const unsigned j = blockIdx.x % kernels.count;
    const Blocks blocks{blockIdx.x / kernels.count, gridDim.x / kernels.count};
    const auto& one = kernels.each[j];
    run_share(one.skip, count, one.kernel,
              {meet.partials + j * Reduction<K>::words * blocks.count, meet.arrivals + j,
               reinterpret_cast<double*>(one.result), false},
              blocks);
}

/// A kernel whose threads each walk a CSR row of their own. Too many of them at once push one another's rows
/// out of the caches, and then fetch each sector several times. A .cu file says so with KRYLITH_ROW_KERNEL.
template <class K>
inline constexpr bool walks_rows = false;

template <class K>
void launch(Queue& queue, const int* skip, Index count, const K& kernel, ResultOf<K>* result) {
    if (count == 0 && result == nullptr) return;
    const Index most = walks_rows<K> ? 2 * queue.multiprocessors() : resident_blocks<over_elements<K>>(queue);
    const unsigned grid = grid_for(ceil_divide<Index>(count, block_size), most);
    over_elements<<<grid, block_size, 0, queue.stream()>>>(skip, count, kernel, meeting(queue, result, false));
    check(cudaGetLastError(), "launching a kernel");
}

template <class K>
void launch_batched(Queue& queue, const int* skip, Index count, const Batched<K>& kernels) {
    const Index most = std::max<Index>(1, resident_blocks<batched<K>>(queue) / kernels.count);
    const unsigned grid = grid_for(ceil_divide<Index>(count, block_size), most) * kernels.count;
    batched<<<grid, block_size, 0, queue.stream()>>>(skip, count, kernels, meeting<double>(queue, nullptr, false));
    check(cudaGetLastError(), "launching a kernel");
}

}  // namespace krylith::cuda

/// Compiles a kernel for the GPU. Use it inside namespace krylith.
#define KRYLITH_KERNEL(...) \
    template void cuda::launch(cuda::Queue&, const int*, Index, const __VA_ARGS__&, ResultOf<__VA_ARGS__>*);

#define KRYLITH_BATCHED_KERNEL(...) \
    template void cuda::launch_batched(cuda::Queue&, const int*, Index, const Batched<__VA_ARGS__>&);

#define KRYLITH_ROW_KERNEL(...)                                 \
    template <>                                                 \
    inline constexpr bool cuda::walks_rows<__VA_ARGS__> = true; \
    KRYLITH_KERNEL(__VA_ARGS__)
