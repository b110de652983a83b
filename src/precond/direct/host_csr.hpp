#pragma once

#include <vector>

#include "core/scalar.hpp"

namespace krylith {

/// A square matrix that one rank holds whole, in host memory. A row's entries are distinct, in any order.
template <class T>
struct HostCsr {
    std::vector<Index> offsets{0};
    std::vector<LocalIndex> columns;
    std::vector<T> values;

    [[nodiscard]] LocalIndex rows() const { return static_cast<LocalIndex>(offsets.size() - 1); }
    [[nodiscard]] Index entries() const { return offsets.back(); }

    void add(LocalIndex column, T value) {
        columns.push_back(column);
        values.push_back(value);
    }
    void end_row() { offsets.push_back(std::ssize(columns)); }
};

/// The leading square block of consecutive rows, whose columns count from `first_column`.
template <class T, class Offsets, class Columns, class Values>
HostCsr<T> square_block(const Offsets& offsets, const Columns& columns, const Values& values, Index first_column) {
    const Index rows = std::ssize(offsets) - 1;
    HostCsr<T> block;
    for (Index i = 0; i < rows; ++i) {
        for (Index k = offsets[i]; k < offsets[i + 1]; ++k) {
            const Index column = columns[k] - first_column;
            if (column >= 0 && column < rows) block.add(static_cast<LocalIndex>(column), values[k]);
        }
        block.end_row();
    }
    return block;
}

}  // namespace krylith
