#pragma once

// The sparse product on the GPU: a warp for each slice, a thread for each row of a band, a block for each long row.
// A .cu file names each way of finishing a row with KRYLITH_PRODUCT_KERNEL.

#include <climits>

#include "device/cuda/short_blocks.cuh"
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

/// The entries of a row that a thread takes at a time.
inline constexpr int batch = Slice::leading_count;

template <class Work>
__device__ __forceinline__ void each_of_batch(const Work& work) {
#pragma unroll
    for (int k = 0; k < batch; ++k) work(k);
}

/// One row of a product, with each of the vectors.
template <bool Ghosts, class S, class Finish>
class RowProduct {
    using Each = VectorsOf<Finish>;
    using Fetched = decltype(std::declval<typename Each::One>().fetch(0));

public:
    __device__ RowProduct(const SlicedProduct<S>& product, const Finish& finish, LocalIndex row)
        : product_(product), finish_(finish), row_(row) {
        if constexpr (Each::most == 1) fetched_[0] = finish.fetch(row);
        correction_ = product.diagonal_correction != nullptr ? load_once(product.diagonal_correction + row) : S{0};
    }

    /// Adds eight entries, of which those past the row's end are zeros in valid columns. The callers load them without
    /// a branch, so that all loads are under way before the first is needed.
    __device__ __forceinline__ void add(const LocalIndex (&columns)[batch], const S (&entries)[batch]) {
#pragma unroll
        for (int j = 0; j < Each::most; ++j) {
            const Operand<S> x = product_.x.vector(present(j));
            S factors[batch];
            each_of_batch([&](int k) { factors[k] = Ghosts ? x[columns[k]] : x.owned[columns[k]]; });
            each_of_batch([&](int k) { sums_[j] += widen(entries[k]) * widen(factors[k]); });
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
            if (j == 0 || j < product_.x.vectors)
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

template <bool Ghosts, class S, class Finish>
__device__ __forceinline__ void multiply_lane(const SlicedProduct<S>& product, const Finish& finish, const Slice& slice,
                                              int lane, ResultOf<Finish>& sums) {
    const LocalIndex row = slice.first_row + lane;
    RowProduct<Ghosts, S, Finish> sum(product, finish, row);
    const S* values = product.values + slice.values + lane;
    const LocalIndex* indices = product.indices + slice.indices;
    const int last = slice.width - 1;
    LocalIndex columns[batch];
    const auto add = [&](int done) {
        S entries[batch];
        each_of_batch(
            [&](int k) { entries[k] = done + k <= last ? load_once(values + (done + k) * slice_rows) : S{0}; });
        sum.add(columns, entries);
    };
    if (slice.layout == SliceLayout::diagonals) {
        each_of_batch([&](int k) { columns[k] = column_on_diagonal(row, slice.leading[k], product.x.count); });
        if (last >= 0) add(0);
#pragma unroll 1
        for (int done = batch; done <= last; done += batch) {
            each_of_batch(
                [&](int k) { columns[k] = column_on_diagonal(row, indices[min(done + k, last)], product.x.count); });
            add(done);
        }
    } else if (last >= 0) {
        // The next batch's words are fetched while this one is multiplied.
        const ColumnCode code(slice);
        LocalIndex coded[batch];
        const auto fetch_words = [&](int done) {
            each_of_batch([&](int k) { coded[k] = load_once(indices + code.word(min(done + k, last)) + lane); });
        };
        fetch_words(0);
#pragma unroll 1
        for (int done = 0; done <= last; done += batch) {
            each_of_batch([&](int k) { columns[k] = code.column(min(done + k, last), coded[k]); });
            if (done + batch <= last) fetch_words(done + batch);
            add(done);
        }
    }
    sum.finish(sums);
}

template <bool Ghosts, class S, class Finish>
__global__ void __launch_bounds__(block_size, is_complex<S> ? (is_single<S> ? 3 : 2) : 4)
    multiply_slices(const int* skip, SlicedProduct<S> product, Finish finish, Meeting meet) {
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
        if (slice.holds(lane)) multiply_lane<Ghosts>(product, finish, slice, lane, sums);
    }
    merge_in_grid<Finish>(sums, meet);
}

/// The same for several vectors, whose addresses a loop over slices would have to keep in registers.
template <bool Ghosts, class S, class Finish>
__global__ void __launch_bounds__(block_size, 2)
    multiply_slices_by_several(const int* skip, SlicedProduct<S> product, Finish finish, ShortBlock block) {
    if (skipped(skip)) return;
    ResultOf<Finish> sums{};
    const int lane = threadIdx.x % warp_size;
    if (const int s = block.index() * block_warps + threadIdx.x / warp_size; s < product.count) {
        const Slice slice = product.slices[s];
        if (slice.holds(lane)) multiply_lane<Ghosts>(product, finish, slice, lane, sums);
    }
    leave_sums<Finish>(sums, block);
}

template <class S, class Finish>
__global__ void __launch_bounds__(block_size, VectorsOf<Finish>::most > 1 ? 2
                                              : is_single<S>              ? 6
                                                                          : 5)
    multiply_band(const int* skip, SlicedProduct<S> product, Finish finish, ShortBlock block,
                  const __grid_constant__ Band band) {
    if (skipped(skip)) return;
    prepare(finish);
    ResultOf<Finish> sums{};
    if (const unsigned place = block.index() * block_size + threadIdx.x; place < band.end_row - band.first_row) {
        const auto row = static_cast<LocalIndex>(band.first_row + place);
        RowProduct<false, S, Finish> sum(product, finish, row);
#pragma unroll 1
        for (int done = 0; done < band.width; done += batch) {
            LocalIndex columns[batch];
            S entries[batch];
            each_of_batch([&](int k) {
                const int diagonal = min(done + k, band.width - 1);
                columns[k] = column_on_diagonal(row, band.offsets[diagonal], product.x.count);
                entries[k] = product.values[band.upper_position(row, diagonal)];
            });
            each_of_batch([&](int k) { entries[k] = done + k < band.width ? entries[k] : S{0}; });
            sum.add(columns, entries);
        }
        sum.finish(sums);
    }
    leave_sums<Finish>(sums, block);
}

/// A band of one batch has so little in a row that a thread takes two at a time, and works out only once where its
/// lane's values lie.
template <class S, class Finish>
__global__ void __launch_bounds__(block_size, 3)
    multiply_narrow_band(const int* skip, SlicedProduct<S> product, Finish finish, Meeting meet,
                         const __grid_constant__ Band band) {
    if (skipped(skip)) return;
    prepare(finish);
    ResultOf<Finish> sums{};
    const int lane = threadIdx.x % warp_size;
    const int pitch = band.width * slice_rows;
    int distances[batch];  // from the row's first value to each in the upper half
    each_of_batch([&](int k) {
        const int other = lane + band.offsets[k];
        distances[k] = other >= lane ? k * slice_rows
                                     : (other >> 5) * pitch + (band.width - 1 - k) * slice_rows + (other & 31) - lane;
    });
    const auto start_row = [&](unsigned place) {
        const auto row = static_cast<LocalIndex>(band.first_row + place);
        const S* values = product.values + band.values + Index{place / slice_rows} * pitch + lane;
        RowProduct<false, S, Finish> sum(product, finish, row);
        LocalIndex columns[batch];
        S entries[batch];
        each_of_batch([&](int k) {
            const bool in_band = static_cast<int>(place) + band.offsets[k] >= 0;
            columns[k] = column_on_diagonal(row, band.offsets[k], product.x.count);
            entries[k] = k < band.width ? values[in_band ? distances[k] : k * slice_rows] : S{0};
        });
        sum.add(columns, entries);
        return sum;
    };
    const unsigned rows = band.end_row - band.first_row;
    for (unsigned place = 2 * blockIdx.x * block_size + threadIdx.x; place < rows;
         place += 2 * gridDim.x * block_size) {
        const bool pair = place + block_size < rows;
        auto first = start_row(place);
        auto second = start_row(pair ? place + block_size : place);
        first.finish(sums);
        if (pair) second.finish(sums);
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
    const int waves = product.overlaps_messages ? 16 : 1;
    Kernel<<<grid_for(blocks, waves * resident_blocks<Kernel>(queue)), block_size, 0, queue.stream()>>>(
        skip, product, finish, meeting(queue, result, product.continues_sums), more...);
    check(cudaGetLastError(), "launching a sparse product");
}

template <auto Kernel, class S, class Finish, class... More>
void start_in_short_blocks(Queue& queue, const int* skip, Index blocks, const SlicedProduct<S>& product,
                           const Finish& finish, ResultOf<Finish>* result, const More&... more) {
    launch_short_blocks<Finish>(
        queue, skip, blocks, meeting(queue, result, product.continues_sums), [&](unsigned grid, ShortBlock block) {
            Kernel<<<grid, block_size, 0, queue.stream()>>>(skip, product, finish, block, more...);
        });
}

template <bool Ghosts, class S, class Finish>
void start_slices(Queue& queue, const int* skip, Index blocks, const SlicedProduct<S>& product, const Finish& finish,
                  ResultOf<Finish>* result) {
    if constexpr (VectorsOf<Finish>::most > 1) {
        start_in_short_blocks<multiply_slices_by_several<Ghosts, S, Finish>>(queue, skip, blocks, product, finish,
                                                                             result);
    } else {
        start_product<multiply_slices<Ghosts, S, Finish>>(queue, skip, blocks, product, finish, result);
    }
}

template <class S, class Finish>
void launch_product(Queue& queue, const int* skip, const SlicedProduct<S>& product, const Finish& finish,
                    ResultOf<Finish>* result) {
    using Each = VectorsOf<Finish>;
    const Index blocks = ceil_divide(product.count, block_warps);
    if constexpr (!is_complex<S>) {
        if (const Band* band = product.symmetric_band; band != nullptr) {
            if constexpr (Each::most == 1) {
                if (band->width <= batch && band->offsets[band->width - 1] < INT_MAX / (2 * batch)) {
                    return start_product<multiply_narrow_band<S, Finish>>(queue, skip, ceil_divide<Index>(blocks, 2),
                                                                          product, finish, result, *band);
                }
            }
            return start_in_short_blocks<multiply_band<S, Finish>>(queue, skip, blocks, product, finish, result, *band);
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
        start_slices<true>(queue, skip, blocks, product, finish, result);
    } else {
        start_slices<false>(queue, skip, blocks, product, finish, result);
    }
}

}  // namespace krylith::cuda

/// Compiles the sparse product for values of type S and one Finish functor. Use it inside namespace krylith.
#define KRYLITH_PRODUCT_KERNEL(S, ...)                                                                        \
    template void cuda::launch_product(cuda::Queue&, const int*, const SlicedProduct<S>&, const __VA_ARGS__&, \
                                       ResultOf<__VA_ARGS__>*);
