#pragma once

#include "core/types.hpp"

namespace krylith::ordering {

/// The mesh nodes whose rows all lie on this rank. A node's neighbours are those that its first row touches.
struct NodeGraph {
    const Index* offsets;
    const LocalIndex* columns;
    LocalIndex block_size;
    LocalIndex first_row;  ///< the rows before it finish a node of the rank before
    LocalIndex count;

    [[nodiscard]] KRYLITH_HD Index begin(Index node) const { return offsets[first_row + node * block_size]; }
    [[nodiscard]] KRYLITH_HD Index end(Index node) const { return offsets[first_row + node * block_size + 1]; }
    /// The node of a row or column, or -1.
    [[nodiscard]] KRYLITH_HD LocalIndex node_of(LocalIndex row) const {
        const LocalIndex node = block_size == 1 ? row : (row - first_row) / block_size;
        return row >= first_row && node < count ? node : -1;
    }
};

}  // namespace krylith::ordering
