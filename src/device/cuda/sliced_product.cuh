#pragma once

// The sparse product on the GPU: a warp for each slice, a thread for each row of a band, a block for each long row.
// A .cu file names each way of finishing a row with KRYLITH_PRODUCT_KERNEL.

#include "device/cuda/launch.cuh"
#include "device/sliced_product.hpp"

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

/// One row of a product, with each of the vectors.
template <bool Ghosts, class S, class Finish>
class RowProduct {
    using Each = VectorsOf<Finish>;
    using Fetched = decltype(std::declval<typename Each::One>().fetch(0));

public:
    static constexpr int batch = Slice::leading_count;

    __device__ RowProduct(const SlicedProduct<S>& product, const Finish& finish, LocalIndex row)
        : product_(product), finish_(finish), row_(row) {
        if constexpr (Each::most == 1) fetched_[0] = finish.fetch(row);
        correction_ = product.diagonal_correction != nullptr ? load_once(product.diagonal_correction + row) : S{0};
    }

    /// Adds up to eight entries. All their loads are under way before the first is needed.
    template <class Column, class Value>
    __device__ __forceinline__ void add(int count, Column column_of, Value value_of) {
        LocalIndex columns[batch];
        S entries[batch];
#pragma unroll
        for (int k = 0; k < batch; ++k) columns[k] = k < count ? column_of(k) : 0;
#pragma unroll
        for (int k = 0; k < batch; ++k) entries[k] = k < count ? value_of(k) : S{0};
#pragma unroll
        for (int j = 0; j < Each::most; ++j) {
            const Operand<S> x = product_.x.vector(present(j));
            S factors[batch];
#pragma unroll
            for (int k = 0; k < batch; ++k)
                factors[k] = k >= count ? S{0} : Ghosts ? x[columns[k]] : x.owned[columns[k]];
#pragma unroll
            for (int k = 0; k < batch; ++k) sums_[j] += widen(entries[k]) * widen(factors[k]);
        }
    }

    __device__ __forceinline__ void finish(ResultOf<Finish>& totals) {
#pragma unroll
        for (int j = 0; j < Each::most; ++j) {
            if constexpr (Each::most > 1) fetched_[j] = Each::finish(finish_, present(j)).fetch(row_);
            if (product_.diagonal_correction == nullptr) continue;
            sums_[j] += widen(correction_) * widen(product_.x.vector(present(j)).owned[row_]);
        }
#pragma unroll
        for (int j = 0; j < Each::most; ++j) {
            if (j == present(j))
                finish_row(Each::finish(finish_, j), row_, sums_[j], fetched_[j], Each::sums(&totals, j));
        }
    }

private:
    /// The last vector stands in for those that are missing, since a branch would keep the loads apart.
    __device__ int present(int j) const { return j == 0 ? 0 : min(j, product_.x.vectors - 1); }

    const SlicedProduct<S>& product_;
    const Finish& finish_;
    LocalIndex row_;
    S correction_;
    Fetched fetched_[Each::most];
    Wide<S> sums_[Each::most] = {};
};

/// The blocks that a multiprocessor is to hold, which limits their registers.
template <class S, class Finish>
inline constexpr int product_blocks = VectorsOf<Finish>::most > 1 ? 2
                                      : !is_complex<S>            ? 4
                                      : is_single<S>              ? 3
                                                                  : 2;

template <bool Ghosts, class S, class Finish>
__global__ void __launch_bounds__(block_size, product_blocks<S, Finish>)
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
        RowProduct<Ghosts, S, Finish> sum(product, finish, row);
        const S* values = product.values + slice.values + lane;
        const LocalIndex* indices = product.indices + slice.indices;
        const auto add = [&](int done, auto column_of) {
            sum.add(slice.width - done, column_of, [&](int k) { return load_once(values + (done + k) * slice_rows); });
        };
        if (slice.layout == SliceLayout::diagonals) {
            add(0, [&](int k) { return column_on_diagonal(row, slice.leading[k], product.x.count); });
#pragma unroll 1
            for (int done = batch; done < slice.width; done += batch) {
                add(done, [&](int k) { return column_on_diagonal(row, indices[done + k], product.x.count); });
            }
        } else {
            const ColumnCode code(slice);
#pragma unroll 1
            for (int done = 0; done < slice.width; done += batch) {
                add(done,
                    [&](int k) { return code.column(done + k, load_once(indices + code.word(done + k) + lane)); });
            }
        }
        sum.finish(sums);
    }
    merge_in_grid<Finish>(sums, meet);
}

template <class S, class Finish>
__global__ void __launch_bounds__(block_size,
                                  is_single<S>&& VectorsOf<Finish>::most == 1 ? 5 : product_blocks<S, Finish>)
    multiply_band(const int* skip, SlicedProduct<S> product, Finish finish, Meeting meet,
                  const __grid_constant__ Band band) {
    if (skipped(skip)) return;
    prepare(finish);
    ResultOf<Finish> sums{};
    const unsigned threads = gridDim.x * block_size;
    for (unsigned next = band.first_row + blockIdx.x * block_size + threadIdx.x; next < band.end_row; next += threads) {
        const auto row = static_cast<LocalIndex>(next);
        RowProduct<false, S, Finish> sum(product, finish, row);
#pragma unroll 1
        for (int done = 0; done < band.width; done += sum.batch) {
            sum.add(
                band.width - done,
                [&](int k) { return column_on_diagonal(row, band.offsets[done + k], product.x.count); },
                [&](int k) { return product.values[band.upper_position(row, done + k)]; });
        }
        sum.finish(sums);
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
            sum = from_parts<Wide<S>>(parts[0], parts[1]);
            if (product.diagonal_correction != nullptr) {
                sum += widen(product.diagonal_correction[row]) * widen(product.x.owned[row]);
            }
            finish_row(finish, row, sum, finish.fetch(row), &sums);
        }
    }
    merge_in_grid<Finish>(sums, meet);
}

template <auto Kernel, class S, class Finish, class... More>
void start_product(Queue& queue, const int* skip, Index blocks, const SlicedProduct<S>& product, const Finish& finish,
                   ResultOf<Finish>* result, const More&... more) {
    // Blocks that stay to the end would keep NCCL's kernels from starting.
    static const int tune =
        getenv(sizeof...(More) ? "WB" : "WS") ? atoi(getenv(sizeof...(More) ? "WB" : "WS")) : 1;  // TUNE
    const int waves = product.overlaps_messages ? 16 : tune;
    Kernel<<<grid_for(blocks, waves * resident_blocks<Kernel>(queue)), block_size, 0, queue.stream()>>>(
        skip, product, finish, meeting(queue, result, product.continues_sums), more...);
    check(cudaGetLastError(), "launching a sparse product");
}

template <class S, class Finish>
void launch_product(Queue& queue, const int* skip, const SlicedProduct<S>& product, const Finish& finish,
                    ResultOf<Finish>* result) {
    using Each = VectorsOf<Finish>;
    const Index blocks = ceil_divide(product.count, block_warps);
    if constexpr (!is_complex<S>) {
        if (const Band* band = product.symmetric_band; band != nullptr) {
            return start_product<multiply_band<S, Finish>>(queue, skip, blocks, product, finish, result, *band);
        }
    }
    if (product.long_rows) {
        for (int j = 0; j < product.x.vectors; ++j) {
            SlicedProduct<S> one = product;
            one.x = product.x.vector(j);
            start_product<multiply_long_rows<S, typename Each::One>>(queue, skip, product.count, one,
                                                                     Each::finish(finish, j), Each::sums(result, j));
        }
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
