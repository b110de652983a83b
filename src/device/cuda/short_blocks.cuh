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

template <class K>
__device__ void leave_sums(const ResultOf<K>& mine, const ShortBlock& block) {
    using Rule = Reduction<K>;
    if constexpr (Rule::words > 0) {
        double words[Rule::words];
        memcpy(words, &mine, sizeof words);
        merge_in_block<Rule>(words);
        if (threadIdx.x != 0) return;
        for (int w = 0; w < Rule::words; ++w) block.partials[w * gridDim.x + blockIdx.x] = words[w];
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
    constexpr Index at_once = Queue::partial_words / 2 / most_reduced_words;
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
