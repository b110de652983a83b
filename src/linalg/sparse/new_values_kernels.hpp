#pragma once

#include "linalg/csr/csr_kernels.hpp"
#include "linalg/sell/slice_fill_kernels.hpp"

namespace krylith {

/// Over padded rows: puts the user's values in their places, times a power of two, in one pass over the user's rows.
/// Also finds whether an entry is left over, as one is if a row's global columns do not rise.
template <class T>
struct FillFromGlobalRows {
    using Maxima = double;
    const Index* offsets;
    const Index* columns;
    const T* given;
    double factor;
    OwnedColumns owned;
    const Index* ghosts;
    StoredRows stored;
    T* values;

    KRYLITH_HD void operator()(Index row, Maxima& left_over) const {
        const auto pad = [&](const StoredRow& lane) { clear_lane(lane, values); };
        stored.visit(row, pad, [&](const StoredRow& entries) {
            if (copy(entries, offsets[row], offsets[row + 1]) > 0) left_over = 1;
        });
    }

    /// A stored row has its own columns first, and then its ghosts, which the user's has on both sides of those.
    [[nodiscard]] KRYLITH_HD Index copy(const StoredRow& to, Index first, Index end) const {
        const Index own_count = owned.end - owned.first;
        Index own = first;
        while (owned.first > 0 && own < end && columns[own] < owned.first) ++own;
        const Index lower_end = own;
        Index lower = first;
        Index placed = -1;  // padding names a column that does not rise
        for (Index k = 0; k < to.width; ++k) {
            const Index local = to.layout == SliceLayout::diagonals ? Index{to.row} + to.indices[k] : to.column(k);
            const bool exists = local > placed && local < to.column_count;
            const Index column = !exists ? -1 : local < own_count ? owned.first + local : ghosts[local - own_count];
            const bool is_lower = column < owned.first;
            const Index next = is_lower ? lower : own;
            const bool present = next < (is_lower ? lower_end : end) && columns[next] == column;
            values[to.position(k)] = present ? factor * given[next] : T{0};
            placed = present ? local : placed;
            lower += present && is_lower ? 1 : 0;
            own += present && !is_lower ? 1 : 0;
        }
        return end - own + lower_end - lower;
    }
};

}  // namespace krylith
