#pragma once

#include <cstdint>

#include "device/atomics.hpp"
#include "device/csr_view.hpp"
#include "device/row_lanes.hpp"

namespace krylith {

/// Over rows. Counts the entries of each column from `first` on; with `keys`, lists them in any order,
/// each as its row above its place in that row.
struct ListByColumn {
    const Index* offsets;
    const LocalIndex* columns;
    Index first;
    Index count;
    Index* cursors;
    std::uint64_t* keys;

    KRYLITH_HD void operator()(Index row) const {
        for (Index k = offsets[row]; k < offsets[row + 1]; ++k) {
            const Index column = columns[k] - first;
            if (column < 0 || column >= count) continue;
            const Index place = take_ticket(cursors + column);
            if (keys != nullptr) keys[place] = static_cast<std::uint64_t>(row << 32U | (k - offsets[row]));
        }
    }
};

/// Over the sorted keys of ListByColumn.
template <class T>
struct FillTransposed {
    CsrView<T> source;
    const std::uint64_t* keys;
    bool conjugates;
    CsrView<T> transposed;

    KRYLITH_HD void operator()(Index k) const {
        const auto row = static_cast<LocalIndex>(keys[k] >> 32U);
        const T value = source.values[source.offsets[row] + (keys[k] & 0xffffffffU)];
        transposed.columns[k] = row;
        transposed.values[k] = conjugates ? conjugate(value) : value;
    }
};

/// y = x + shift, for offsets and columns. A double holds either exactly.
template <class From, class To>
struct ShiftIndices {
    const From* x;
    Index shift;
    To* y;
    KRYLITH_HD void operator()(Index i) const { y[i] = static_cast<To>(static_cast<Index>(x[i]) + shift); }
};

/// Over the lanes of rows: 1 unless the columns rise along each.
struct FindDisorder {
    using Maxima = double;
    RowLanes lanes;
    const Index* offsets;
    const LocalIndex* columns;

    KRYLITH_HD void operator()(Index element, Maxima& found) const {
        const Index row = lanes.row(element);
        for (Index k = offsets[row] + 1 + lanes.lane(element); k < offsets[row + 1]; k += lanes.count()) {
            if (columns[k] <= columns[k - 1]) found = 1;
        }
    }
};

/// Over entries.
struct RenumberGhosts {
    LocalIndex owned;
    const LocalIndex* places;  ///< of each ghost among the new ones
    LocalIndex* columns;

    KRYLITH_HD void operator()(Index k) const {
        if (columns[k] >= owned) columns[k] = owned + places[columns[k] - owned];
    }
};

/// Copies the listed rows into `packed`; while that has no offsets, only gives their lengths.
template <class T>
struct PackRows {
    CsrView<T> source;
    const LocalIndex* rows;
    Index* lengths;
    CsrView<T> packed;

    KRYLITH_HD void operator()(Index i) const {
        const Index first = source.offsets[rows[i]];
        const Index length = source.offsets[rows[i] + 1] - first;
        if (packed.offsets == nullptr) {
            lengths[i] = length;
            return;
        }
        for (Index k = 0; k < length; ++k) {
            packed.columns[packed.offsets[i] + k] = source.columns[first + k];
            packed.values[packed.offsets[i] + k] = source.values[first + k];
        }
    }
};

}  // namespace krylith
