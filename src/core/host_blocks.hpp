#pragma once

#include "core/host_array.hpp"
#include "core/scalar.hpp"

namespace krylith {

/// One rank's consecutive rows of a sparse matrix, in host memory. Ranks hold their blocks in rank order.
/// A row's entries may be unsorted, and repeated ones stand for their sum.
template <class T>
struct CsrBlock {
    Index global_rows = 0;
    Index global_columns = 0;
    Index first_row = 0;
    HostArray<Index> offsets{0};  ///< rows() + 1 of them, from 0
    HostArray<Index> columns;     ///< global, from 0
    HostArray<T> values;

    [[nodiscard]] Index rows() const { return static_cast<Index>(offsets.size()) - 1; }
    [[nodiscard]] Index entries() const { return offsets.back(); }
};

/// One rank's consecutive rows of a tall dense matrix, such as right-hand sides, in host memory.
template <class T>
struct DenseBlock {
    Index global_rows = 0;
    Index first_row = 0;
    Index rows = 0;
    Index columns = 0;
    HostArray<T> values;  ///< column by column

    T& operator()(Index row, Index column) { return values[row + column * rows]; }
    const T& operator()(Index row, Index column) const { return values[row + column * rows]; }
};

}  // namespace krylith
