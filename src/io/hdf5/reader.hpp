#pragma once

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"
#include "io/stored_matrix.hpp"

namespace krylith::io::hdf5 {

/// Collective. Each rank reads and checks its own rows of a csr_matrix group.
template <class T>
CsrBlock<T> read_csr(const Communicator& ranks, const StoredMatrix& matrix);

/// Fills the rows of `block` from a dataset, on this rank alone.
template <class T>
void read_dense(const StoredMatrix& matrix, DenseBlock<T>& block);

}  // namespace krylith::io::hdf5
