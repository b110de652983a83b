#pragma once

// A matrix is made from a functor that gives the entries of a row, and is called twice for each: to count, and to fill.
//
//     KRYLITH_HD void operator()(Index row, Emit<T>& emit) const { ... emit(column, value); ... }
//
// Its line in a .cu file is KRYLITH_ROW_KERNEL(EmitRows<T, Functor>).

#include "device/csr_view.hpp"
#include "device/kernel.hpp"

namespace krylith {

template <class T>
struct Emit {
    LocalIndex* columns;  ///< the row's, or null while they are counted
    T* values;
    Index count = 0;

    KRYLITH_HD void operator()(Index column, T value) {
        if (columns != nullptr) {
            columns[count] = static_cast<LocalIndex>(column);
            values[count] = value;
        }
        ++count;
    }
};

/// Over rows. While it has no offsets, only gives the lengths.
template <class T, class Rows>
struct EmitRows {
    Rows rows;
    Index* lengths;
    CsrView<T> made{};

    KRYLITH_HD void operator()(Index row) const {
        const bool fills = made.offsets != nullptr;
        Emit<T> emit{fills ? made.columns + made.offsets[row] : nullptr,
                     fills ? made.values + made.offsets[row] : nullptr};
        rows(row, emit);
        if (!fills) lengths[row] = emit.count;
    }
};

}  // namespace krylith
