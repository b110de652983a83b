#pragma once

// The sparse product for a band, from its upper half if it is symmetric: a thread for each row. See device/sell.hpp.

#include "device/cuda/row_product.cuh"
#include "device/prefetch.hpp"

namespace krylith::cuda {

/// A narrow band has at most this many diagonals above the main one, so a row is one batch.
inline constexpr int narrow_pairs = 3;

/// Takes the diagonals in pairs: the value at an offset above the main diagonal, and the one that the row that far
/// back has there. A value's distance from the row's first must fit an int.
template <class S>
class BandRow {
public:
    /// `place` counts from the band's first row.
    __device__ BandRow(const SellProduct<S>& product, const Band& band, unsigned place, bool symmetric)
        : band_(band),
          place_(static_cast<int>(place)),
          mirrors_(symmetric ? place_ : 0),
          column_count_(product.x.count),
          values_(product.values + band.values + Index{place / slice_rows} * (band.width * slice_rows) + lane()) {}

    [[nodiscard]] __device__ LocalIndex row() const { return band_.first_row + place_; }
    [[nodiscard]] __device__ int pairs() const { return band_.width / 2; }

    /// Whether the whole warp finds all its columns in the matrix, and all mirror images in the band.
    [[nodiscard]] __device__ bool is_inside() const {
        const int reach = band_.offsets[band_.width - 1];
        return mirrors_ - lane() >= reach && row() - lane() < column_count_ - reach - warp_size;
    }

    /// Adds the pairs from `first` on and, if `Count` is odd, the main diagonal.
    template <int Count, bool Inside = false, class Sum>
    __device__ __forceinline__ void add_to(Sum& sum, int first) const {
        LocalIndex columns[Count];
        S entries[Count];
        each_of<Count / 2>([&](int i) {
            const int upper = min(pairs() + 1 + first + i, band_.width - 1);
            const int offset = band_.offsets[upper];
            const int mirror = upper * slice_rows - offset + ((lane() - offset) >> 5) * (band_.width - 1) * slice_rows;
            const int lower = Inside || mirrors_ >= offset ? mirror : (band_.width - 1 - upper) * slice_rows;
            columns[2 * i] = Inside ? row() + offset : column_on_diagonal(row(), offset, column_count_);
            columns[2 * i + 1] = Inside ? row() - offset : column_on_diagonal(row(), -offset, column_count_);
            entries[2 * i] = first + i < pairs() ? values_[upper * slice_rows] : S{0};
            entries[2 * i + 1] = first + i < pairs() ? values_[lower] : S{0};
        });
        if constexpr (Count % 2 == 1) {
            columns[Count - 1] = row();
            entries[Count - 1] = values_[pairs() * slice_rows];
        }
        sum.add(columns, entries);
    }

    /// Has the cache fetch what the warp `distance` rows on will be the first to read, of a narrow band in single
    /// precision.
    __device__ void prefetch_for(int distance, const Operand<S>& x) const {
        constexpr int sector = 32 / sizeof(S);
        const LocalIndex furthest = column_on_diagonal(row() + distance, band_.offsets[band_.width - 1], column_count_);
        prefetch(x.vector(min(lane() % sector, x.vectors - 1)).owned + furthest);
        const int k = (mirrors_ > 0 ? pairs() * slice_rows : 0) + lane() * sector;
        if (k < band_.width * slice_rows) prefetch(values_ - lane() + distance * band_.width + k);
    }

private:
    __device__ static int lane() { return threadIdx.x % warp_size; }

    const Band& band_;
    int place_;
    int mirrors_;  ///< the rows before this one that hold mirror images
    LocalIndex column_count_;
    const S* values_;
};

/// In single precision a thread has half the bytes under way, so it takes more threads to fill the memory's latency.
template <class S, class Finish>
inline constexpr int resident_band_blocks = VectorsOf<Finish>::most > 1 ? 2 : (is_single<S> ? 6 : 4);

template <class S, class Finish>
__global__ void __launch_bounds__(block_size, resident_band_blocks<S, Finish>)
    multiply_band(const int* skip, SellProduct<S> product, Finish finish, ShortBlock block,
                  const __grid_constant__ Band band) {
    if (skipped(skip)) return;
    prepare(finish);
    ResultOf<Finish> sums{};
    if (const unsigned place = block.index() * block_size + threadIdx.x; place < band.end_row - band.first_row) {
        constexpr int pairs = 4;
        const BandRow<S> row(product, band, place, VectorsOf<Finish>::most == 1 || product.symmetric);
        RowProduct<false, S, Finish> sum(product, finish, row.row());
        row.template add_to<2 * pairs + 1>(sum, 0);
        const auto add_rest = [&]<bool Inside>() {
#pragma unroll 1
            for (int done = pairs; done < row.pairs(); done += pairs) row.template add_to<2 * pairs, Inside>(sum, done);
        };
        row.is_inside() ? add_rest.template operator()<true>() : add_rest.template operator()<false>();
        sum.finish(sums);
    }
    leave_sums<Finish>(sums, block);
}

/// A narrow band has so little in a row that a thread takes two at a time.
template <class S, class Finish>
__global__ void __launch_bounds__(block_size, 3)
    multiply_narrow_band(const int* skip, SellProduct<S> product, Finish finish, Meeting meet,
                         const __grid_constant__ Band band) {
    if (skipped(skip)) return;
    prepare(finish);
    ResultOf<Finish> sums{};
    const auto start_row = [&](unsigned place) {
        const BandRow<S> row(product, band, place, true);
        RowProduct<false, S, Finish> sum(product, finish, row.row());
        row.template add_to<2 * narrow_pairs + 1>(sum, 0);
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

/// Several vectors leave room for few threads. In single precision those have too few bytes under way to fill the
/// memory's latency, so they prefetch, and take this many rows in turn.
template <class S>
inline constexpr int rows_in_turn = is_single<S> ? 4 : 1;

template <class S, class Finish>
__global__ void __launch_bounds__(block_size, 2)
    multiply_narrow_band_by_several(const int* skip, SellProduct<S> product, Finish finish, ShortBlock block,
                                    const __grid_constant__ Band band) {
    if (skipped(skip)) return;
    prepare(finish);
    constexpr int ahead = 1 << 15;
    ResultOf<Finish> sums{};
    const unsigned rows = band.end_row - band.first_row;
#pragma unroll 1
    for (int turn = 0; turn < rows_in_turn<S>; ++turn) {
        const unsigned place = (block.index() * rows_in_turn<S> + turn) * block_size + threadIdx.x;
        if (place >= rows) break;
        const BandRow<S> row(product, band, place, product.symmetric);
        RowProduct<false, S, Finish> sum(product, finish, row.row());
        if (is_single<S> && place + ahead < rows) row.prefetch_for(ahead, product.x);
        row.template add_to<2 * narrow_pairs + 1>(sum, 0);
        sum.finish(sums);
    }
    leave_sums<Finish>(sums, block);
}

}  // namespace krylith::cuda
