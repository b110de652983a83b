#pragma once

// Blocks that stay for a whole kernel drift apart, and then no longer find in the cache what their neighbours have
// read. Short ones start in order. They are too many to meet through a counter, so a second kernel merges their sums.

#include "device/cuda/launch.cuh"

namespace krylith::cuda {

/// Where a short block stands among all of its kernel, and where it leaves its sums.
struct ShortBlock {
    unsigned first;  ///< of this launch
    double* partials;

    [[nodiscard]] __device__ unsigned index() const { return first + blockIdx.x; }
};

/// While a lane has an even number of words it trades half of them with its partner, which saves most shuffles.
template <class K>
__device__ void leave_sums(const ResultOf<K>& mine, const ShortBlock& block) {
    if constexpr (constexpr int count = Reduction<K>::words; count > 0) {
        constexpr int shares = count & -count;  // of the words, among the lanes
        static_assert(shares <= warp_size);
        __shared__ double of_warp[block_warps][count];
        const int lane = threadIdx.x % warp_size;
        double words[count];
        memcpy(words, &mine, sizeof words);
        int held = count;
#pragma unroll
        for (int distance = warp_size / 2; distance > 0; distance /= 2) {
            const int traded = held % 2 == 0 ? held /= 2 : 0;
            const bool upper = (lane & distance) != 0;
#pragma unroll
            for (int w = 0; w < count; ++w) {
                if (w >= held) break;
                words[w] = (upper ? words[w + traded] : words[w]) +
                           __shfl_xor_sync(whole_warp, upper ? words[w] : words[w + traded], distance);
            }
        }
        constexpr int sharing = warp_size / shares;
        for (int w = 0; w < count / shares && lane % sharing == 0; ++w)
            of_warp[threadIdx.x / warp_size][lane / sharing * (count / shares) + w] = words[w];
        __syncthreads();
        if (threadIdx.x >= count) return;
        double sum = 0;
        for (const auto& warp : of_warp) sum += warp[threadIdx.x];
        block.partials[threadIdx.x * gridDim.x + blockIdx.x] = sum;
    }
}

template <class K>
__global__ void __launch_bounds__(block_size)
    merge_left_sums(const int* skip, const double* partials, unsigned count, Meeting meet) {
    if (skipped(skip)) return;
    double words[Reduction<K>::words] = {};
    for (unsigned i = blockIdx.x * block_size + threadIdx.x; i < count; i += gridDim.x * block_size) {
        for (int w = 0; w < Reduction<K>::words; ++w) words[w] += partials[w * count + i];
    }
    ResultOf<K> sums;
    memcpy(&sums, words, sizeof sums);
    merge_in_grid<K>(sums, meet);
}

/// Calls start(grid, block) as often as it takes to launch that many blocks of K.
template <class K, class Start>
void launch_short_blocks(Queue& queue, const int* skip, Index blocks, Meeting meet, const Start& start) {
    constexpr Index at_once = Queue::partial_words / 2 / std::max(1, Reduction<K>::words);
    double* const partials = meet.partials + Queue::partial_words / 2;
    for (Index first = 0; first == 0 || first < blocks; first += at_once, meet.continues = true) {
        const auto grid = static_cast<unsigned>(std::clamp<Index>(blocks - first, 1, at_once));
        start(grid, ShortBlock{static_cast<unsigned>(first), partials});
        if constexpr (SumKernel<K>) {
            merge_left_sums<K>
                <<<ceil_divide(grid, 4U * block_size), block_size, 0, queue.stream()>>>(skip, partials, grid, meet);
        }
    }
    check(cudaGetLastError(), "launching a kernel");
}

}  // namespace krylith::cuda
