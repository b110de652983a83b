#pragma once

#include <vector>

#include "comm/communicator.hpp"
#include "comm/dealing.hpp"

namespace krylith {

/// A rectangle of a block-cyclic matrix in host memory, as PBLAS describes it, on any of a communicator's ranks.
struct DealtMatrix {
    Dealing rows;
    Dealing columns;
    std::vector<int> ranks;  ///< of the grid, row by row
    void* values = nullptr;  ///< this rank's entries of the whole matrix, column by column
    Index stride = 0;
};

/// Collective. Copies between two rectangles of one shape. MPI packs and unpacks the entries, so there is no buffer to
/// allocate, and they need not be aligned.
void transfer(const Communicator& ranks, const DealtMatrix& from, const DealtMatrix& to, int entry_bytes);

}  // namespace krylith
