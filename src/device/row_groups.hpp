#pragma once

// In single precision, a thread that takes one row at a time has too few bytes under way to keep a GPU's memory busy.
// A kernel may take its rows in groups instead, each read and written at once. Its vectors start on multiples of 16
// bytes.

#include "device/kernel.hpp"

namespace krylith {

template <class S>
inline constexpr int group_rows = sizeof(S) < 16 ? 16 / sizeof(S) : 1;

template <class V, int Rows>
struct alignas(Rows == 1 ? alignof(V) : 16) RowGroup {
    V of[Rows];

    KRYLITH_HD static RowGroup load(const V* from) { return *reinterpret_cast<const RowGroup*>(from); }
    KRYLITH_HD void store(V* to) const { *reinterpret_cast<RowGroup*>(to) = *this; }
};

/// A kernel over groups, from one that has `template <int Rows> void update(Index first_row[, Sums&]) const`.
template <class S, class K>
struct InGroups : K {
    Index rows;

    [[nodiscard]] static Index groups(Index rows) { return ceil_divide<Index>(rows, group_rows<S>); }

    template <class... Sums>
    KRYLITH_HD void operator()(Index group, Sums&... sums) const {
        const Index first = group * group_rows<S>;
        if (first + group_rows<S> <= rows) return K::template update<group_rows<S>>(first, sums...);
        for (Index row = first; row < rows; ++row) K::template update<1>(row, sums...);
    }
};

}  // namespace krylith
