#pragma once

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"
#include "io/stored_matrix.hpp"

namespace krylith::io {

/// An entry of a matrix, with global indices from 0.
template <class T>
struct Triplet {
    Index row;
    Index column;
    T value;
};

template <class T>
using Triplets = HostArray<Triplet<T>>;

struct RowRange {
    Index first;
    Index end;
};

template <class T>
Triplets<T> to_triplets(const CsrBlock<T>& block);

/// Collective. Sends each entry to every rank that wants its row. Entries keep their order.
template <class T>
Triplets<T> deliver(const Communicator& ranks, Triplets<T> entries, RowRange wanted);

/// Collective. The rows of the matrix whose entries lie on any ranks, split so that each rank gets about as many.
template <class T>
CsrBlock<T> assemble_sparse(const Communicator& ranks, Triplets<T> entries, Index rows, Index columns);

/// Collective. Adds the triangle that `symmetry` implies, and refuses entries that hold both. `stated_in` is the part
/// of the object `name` that gives the symmetry.
template <class T>
void add_mirror_images(const Communicator& ranks, Triplets<T>& entries, Symmetry symmetry, const std::string& name,
                       const char* stated_in);

/// Collective. This rank's rows, if each is to get about as many entries. The ranks pass the offsets of consecutive
/// rows among all entries; `cost` is the matrix's entries plus its rows.
RowRange balance_rows(const Communicator& ranks, Index cost, Index first_row, const HostArray<Index>& offsets);

/// Allocates the entries of a block whose offsets count among all those of `matrix`, and makes the offsets start at 0.
/// Gives the position of the block's first entry.
template <class T>
Index make_room(CsrBlock<T>& block, const StoredMatrix& matrix);

/// Sorts each row by column, and sums repeated entries in the order in which they are stored.
template <class T>
void make_canonical(CsrBlock<T>& block);

/// What the rows before `rank`'s should cost, of `total`. A row costs its entries and one more, so that empty rows
/// are shared out too.
inline Index cost_before(int rank, int ranks, Index total) {
    return total / ranks * rank + total % ranks * rank / ranks;
}

inline RowRange even_share(const Communicator& ranks, Index count) {
    return {cost_before(ranks.rank(), ranks.size(), count), cost_before(ranks.rank() + 1, ranks.size(), count)};
}

}  // namespace krylith::io
