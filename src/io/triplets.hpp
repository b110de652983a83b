#pragma once

#include "io/row_shares.hpp"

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

template <class T>
Triplets<T> to_triplets(const CsrBlock<T>& block);

/// Collective. Sends each entry to every rank that wants its row. Entries keep their order.
template <class T>
Triplets<T> deliver(const Communicator& ranks, Triplets<T> entries, RowShare wanted);

/// Collective. The rows of the matrix whose entries lie on any ranks, split so that each rank gets about as many.
template <class T>
CsrBlock<T> assemble_sparse(const Communicator& ranks, Triplets<T> entries, Index rows, Index columns);

/// Collective. Adds the triangle that `symmetry` implies, and refuses entries that hold both. `stated_in` is the part
/// of the object `name` that gives the symmetry.
template <class T>
void add_mirror_images(const Communicator& ranks, Triplets<T>& entries, Symmetry symmetry, const std::string& name,
                       const char* stated_in);

/// Sorts each row by column, and sums repeated entries in the order in which they are stored.
template <class T>
void make_canonical(CsrBlock<T>& block);

}  // namespace krylith::io
