#pragma once

// Which rows of a stored matrix each rank reads.

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"
#include "io/stored_matrix.hpp"

namespace krylith::io {

struct RowShare {
    Index first;
    Index end;
};

/// What the rows before `rank`'s should cost, of `total`. A row costs its entries and one more, so that empty rows
/// are shared out too.
inline Index cost_before(int rank, int ranks, Index total) {
    return total / ranks * rank + total % ranks * rank / ranks;
}

inline RowShare even_share(const Communicator& ranks, Index count) {
    return {cost_before(ranks.rank(), ranks.size(), count), cost_before(ranks.rank() + 1, ranks.size(), count)};
}

/// Collective. This rank's rows, if each is to get about as many entries. The ranks pass the offsets of consecutive
/// rows among all entries; `cost` is the matrix's entries plus its rows.
RowShare balance_rows(const Communicator& ranks, Index cost, Index first_row, const HostArray<Index>& offsets);

/// Allocates the entries of a block whose offsets count among all those of `matrix`, and makes the offsets start at 0.
/// Gives the position of the block's first entry.
template <class T>
Index make_room(CsrBlock<T>& block, const StoredMatrix& matrix);

}  // namespace krylith::io
