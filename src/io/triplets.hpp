#pragma once

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"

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

/// Sorts each row by column, and sums repeated entries in the order in which they are stored.
template <class T>
void make_canonical(CsrBlock<T>& block);

/// What the rows before `rank`'s should cost, of `total`. A row costs its entries and one more, so that empty rows
/// are shared out too.
inline Index cost_before(int rank, int ranks, Index total) {
    return total / ranks * rank + total % ranks * rank / ranks;
}

}  // namespace krylith::io
