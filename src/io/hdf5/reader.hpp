#pragma once

#include "io/triplets.hpp"

/// Reads and checks what a Catalogue has described.
namespace krylith::io::hdf5 {

/// Collective. Each rank reads its own rows of a sparse matrix whose format is native.
template <class T>
CsrBlock<T> read_csr(const Communicator& ranks, const StoredMatrix& matrix);

/// The same for rows that this rank names, on this rank alone.
template <class T>
CsrBlock<T> read_csr_rows(const StoredMatrix& matrix, RowShare rows);

/// Collective. This rank's share of the entries of any sparse matrix, with those that a symmetry implies.
template <class T>
Triplets<T> read_triplets(const Communicator& ranks, const StoredMatrix& matrix);

/// Fills the rows of `block` from a dense matrix, on this rank alone.
template <class T>
void read_dense(const StoredMatrix& matrix, DenseBlock<T>& block);

}  // namespace krylith::io::hdf5
