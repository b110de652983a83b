#pragma once

// The device format of a sparse matrix. Rows are grouped in slices of 32, stored column by column and
// padded with zeros. Where the rows of a slice lie on few diagonals, each diagonal's offset is stored
// once in place of 32 columns. A row that would cost its slice too much padding is stored on its own.

#include <cstdint>

#include "device/kernel.hpp"

namespace krylith {

inline constexpr int slice_rows = 32;

enum class SliceLayout : int {
    diagonals,  ///< `width` offsets from the row to the column
    columns,    ///< `width` times 32 columns
    long_row    ///< one row's `width` columns
};

struct alignas(16) Slice {
    static constexpr int leading_count = 8;

    Index values;   ///< where its values start
    Index indices;  ///< where its offsets or columns start
    LocalIndex first_row;
    LocalIndex width;
    std::uint32_t lanes;  ///< bit i is set if row first_row + i is stored here
    SliceLayout layout;
    LocalIndex leading[leading_count];  ///< a copy of the first offsets, which saves a GPU one memory latency

    [[nodiscard]] KRYLITH_HD bool holds(int lane) const { return ((lanes >> lane) & 1U) != 0; }
};

/// The column on a diagonal. One outside the matrix goes with a zero value, so any valid column will do.
KRYLITH_HD LocalIndex column_on_diagonal(LocalIndex row, LocalIndex offset, LocalIndex columns) {
    const std::uint32_t column = static_cast<std::uint32_t>(row) + static_cast<std::uint32_t>(offset);
    const auto last = static_cast<std::uint32_t>(columns - 1);
    return static_cast<LocalIndex>(column < last ? column : last);
}

/// The vector that a matrix multiplies: this rank's entries, then the ghosts from other ranks.
template <class S>
struct Operand {
    const S* owned;
    const S* ghosts;
    LocalIndex owned_count;
    LocalIndex count;

    KRYLITH_HD S operator[](LocalIndex column) const {
        return column < owned_count ? owned[column] : ghosts[column - owned_count];
    }
};

/// A product with consecutive slices, which are either all long rows or none.
/// Its `Finish` functor consumes each row's sum in the same pass:
///
///     auto fetch(LocalIndex row) const                                  loads what the row will need
///     void operator()(LocalIndex row, Wide<S> sum, fetched[, Sums&]) const
template <class S>
struct SlicedProduct {
    const Slice* slices;
    LocalIndex count;
    bool long_rows;
    const LocalIndex* indices;
    const S* values;
    const S* diagonal_correction;  ///< added to the diagonal in double precision, unless null
    Operand<S> x;
    bool continues_sums;     ///< adds to the sums of an earlier part, rather than starting them
    bool overlaps_messages;  ///< leaves the GPU openings for the kernels that move the halo
};

template <class S, class Finish, class Fetched>
KRYLITH_HD void finish_row(const Finish& finish, LocalIndex row, Wide<S> sum, Fetched fetched,
                           [[maybe_unused]] ResultOf<Finish>& sums) {
    if constexpr (SumKernel<Finish>) {
        finish(row, sum, fetched, sums);
    } else {
        finish(row, sum, fetched);
    }
}

template <class S>
KRYLITH_HD Wide<S> diagonal_term(const SlicedProduct<S>& product, LocalIndex row) {
    if (product.diagonal_correction == nullptr) return 0;
    return widen(product.diagonal_correction[row]) * widen(product.x.owned[row]);
}

}  // namespace krylith
