#pragma once

// The sparse product on the GPU: a warp for each slice, a block for each long row.
// A .cu file names each way of finishing a row with KRYLITH_PRODUCT_KERNEL.

#include "device/cuda/launch.cuh"

namespace krylith::cuda {

/// Loads data that is read once, so that it does not push the vector out of the cache.
template <class T>
__device__ T load_once(const T* address) {
    if constexpr (std::is_same_v<T, ComplexDouble>) {
        const double2 parts = __ldcs(reinterpret_cast<const double2*>(address));
        return {parts.x, parts.y};
    } else if constexpr (std::is_same_v<T, ComplexFloat>) {
        const float2 parts = __ldcs(reinterpret_cast<const float2*>(address));
        return {parts.x, parts.y};
    } else {
        return __ldcs(address);
    }
}

/// Adds up to eight entries of one row. All their loads are under way before the first is needed.
template <bool Ghosts, class S, class Column>
__device__ __forceinline__ void add_batch(Wide<S>& sum, const S* values, int count, const Operand<S>& x,
                                          Column column_of) {
    constexpr int batch = Slice::leading_count;
    LocalIndex columns[batch];
    S entries[batch];
    S factors[batch];
#pragma unroll
    for (int k = 0; k < batch; ++k) columns[k] = k < count ? column_of(k) : 0;
#pragma unroll
    for (int k = 0; k < batch; ++k) entries[k] = k < count ? load_once(values + k * slice_rows) : S{0};
#pragma unroll
    for (int k = 0; k < batch; ++k) factors[k] = k >= count ? S{0} : Ghosts ? x[columns[k]] : x.owned[columns[k]];
#pragma unroll
    for (int k = 0; k < batch; ++k) sum += widen(entries[k]) * widen(factors[k]);
}

template <bool Ghosts, class S, class Finish>
__global__ void __launch_bounds__(block_size, is_complex<S> ? (is_single<S> ? 3 : 2) : 4)
    multiply_slices(const int* skip, SlicedProduct<S> product, Finish finish, Meeting meet) {
    constexpr int batch = Slice::leading_count;
    constexpr int header_words = sizeof(Slice) / sizeof(int);
    const int lane = threadIdx.x % warp_size;
    const int warps = gridDim.x * block_warps;
    // The lanes hold the next slice's header between them, fetched while this slice is multiplied.
    const auto fetch_header = [&](int s) {
        return s < product.count ? load_once(reinterpret_cast<const int*>(product.slices + s) + lane % header_words)
                                 : 0;
    };
    int s = blockIdx.x * block_warps + threadIdx.x / warp_size;
    int header = fetch_header(s);
    if (skipped(skip)) return;
    prepare(finish);
    ResultOf<Finish> sums{};
    for (; s < product.count; s += warps) {
        int words[header_words];
#pragma unroll
        for (int w = 0; w < header_words; ++w) words[w] = __shfl_sync(whole_warp, header, w);
        Slice slice;
        memcpy(&slice, words, sizeof slice);
        header = fetch_header(s + warps);
        if (!slice.holds(lane)) continue;

        const LocalIndex row = slice.first_row + lane;
        const auto fetched = finish.fetch(row);
        const S correction = product.diagonal_correction != nullptr ? product.diagonal_correction[row] : S{0};
        const S* values = product.values + slice.values + lane;
        const LocalIndex* indices = product.indices + slice.indices;
        Wide<S> sum = 0;
        if (slice.layout == SliceLayout::diagonals) {
            add_batch<Ghosts>(sum, values, slice.width, product.x,
                              [&](int k) { return column_on_diagonal(row, slice.leading[k], product.x.count); });
#pragma unroll 1
            for (int done = batch; done < slice.width; done += batch) {
                add_batch<Ghosts>(sum, values + done * slice_rows, slice.width - done, product.x,
                                  [&](int k) { return column_on_diagonal(row, indices[done + k], product.x.count); });
            }
        } else {
#pragma unroll 1
            for (int done = 0; done < slice.width; done += batch) {
                add_batch<Ghosts>(sum, values + done * slice_rows, slice.width - done, product.x,
                                  [&](int k) { return load_once(indices + (done + k) * slice_rows + lane); });
            }
        }
        if (product.diagonal_correction != nullptr) sum += widen(correction) * widen(product.x.owned[row]);
        finish_row<S>(finish, row, sum, fetched, sums);
    }
    merge_in_grid<Finish>(sums, meet);
}

struct AddWords {
    __device__ static double merge(double a, double b) { return a + b; }
};

template <class S, class Finish>
__global__ void __launch_bounds__(block_size)
    multiply_long_rows(const int* skip, SlicedProduct<S> product, Finish finish, Meeting meet) {
    if (skipped(skip)) return;
    prepare(finish);
    ResultOf<Finish> sums{};
    for (int s = blockIdx.x; s < product.count; s += gridDim.x) {
        const Slice& slice = product.slices[s];
        Wide<S> sum = 0;
#pragma unroll 4
        for (Index k = threadIdx.x; k < slice.width; k += block_size) {
            sum += widen(load_once(product.values + slice.values + k)) *
                   widen(product.x[load_once(product.indices + slice.indices + k)]);
        }
        double parts[2] = {real(sum), imaginary(sum)};
        merge_in_block<AddWords>(parts);
        if (threadIdx.x == 0) {
            const LocalIndex row = slice.first_row;
            sum = from_parts<Wide<S>>(parts[0], parts[1]) + diagonal_term(product, row);
            finish_row<S>(finish, row, sum, finish.fetch(row), sums);
        }
    }
    merge_in_grid<Finish>(sums, meet);
}

template <auto Kernel, class S, class Finish>
void start_product(Queue& queue, const int* skip, Index blocks, const SlicedProduct<S>& product, const Finish& finish,
                   ResultOf<Finish>* result) {
    // Blocks that stay to the end would keep NCCL's kernels from starting.
    const int waves = product.overlaps_messages ? 16 : 1;
    Kernel<<<grid_for(blocks, waves * resident_blocks<Kernel>(queue)), block_size, 0, queue.stream()>>>(
        skip, product, finish, meeting(queue, result, product.continues_sums));
    check(cudaGetLastError(), "launching a sparse product");
}

template <class S, class Finish>
void launch_product(Queue& queue, const int* skip, const SlicedProduct<S>& product, const Finish& finish,
                    ResultOf<Finish>* result) {
    const Index blocks = ceil_divide(product.count, block_warps);
    if (product.long_rows) {
        start_product<multiply_long_rows<S, Finish>>(queue, skip, product.count, product, finish, result);
    } else if (product.x.count > product.x.owned_count) {
        start_product<multiply_slices<true, S, Finish>>(queue, skip, blocks, product, finish, result);
    } else {
        start_product<multiply_slices<false, S, Finish>>(queue, skip, blocks, product, finish, result);
    }
}

}  // namespace krylith::cuda

/// Compiles the sparse product for values of type S and one Finish functor. Use it inside namespace krylith.
#define KRYLITH_PRODUCT_KERNEL(S, ...)                                                                        \
    template void cuda::launch_product(cuda::Queue&, const int*, const SlicedProduct<S>&, const __VA_ARGS__&, \
                                       ResultOf<__VA_ARGS__>*);
