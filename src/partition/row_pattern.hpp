#pragma once

#include <algorithm>
#include <span>

#include "comm/communicator.hpp"
#include "partition/row_partition.hpp"

namespace krylith {

/// Where the entries of one rank's consecutive rows of a square matrix lie. It owns nothing. Rows may be unsorted,
/// repeat a column or lack the diagonal, and the pattern need not be symmetric.
struct RowPattern {
    Index global_rows = 0;
    Index first_row = 0;
    std::span<const Index> offsets;  ///< rows() + 1 of them
    std::span<const Index> columns;  ///< global, from 0

    [[nodiscard]] Index rows() const { return offsets.empty() ? 0 : std::ssize(offsets) - 1; }
    [[nodiscard]] Index entries() const { return offsets.empty() ? 0 : offsets.back() - offsets.front(); }
    [[nodiscard]] std::span<const Index> row(Index local_row) const {
        return columns.subspan(offsets[local_row], offsets[local_row + 1] - offsets[local_row]);
    }
    /// What a row counts for in the balance. An empty one still has its share of every vector.
    [[nodiscard]] Index weight(Index local_row) const { return std::max<Index>(1, std::ssize(row(local_row))); }
};

/// Collective. Which rank holds which rows of the pattern. Refuses blocks that do not make up a square matrix.
RowPartition holders_of(const Communicator& ranks, const RowPattern& pattern);

}  // namespace krylith
