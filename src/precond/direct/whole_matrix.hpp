#pragma once

// A square matrix that one rank holds whole, on its device, with sorted rows. All of it waits.

#include "linalg/sparse/sparse_matrix.hpp"
#include "precond/direct/host_csr.hpp"

namespace krylith {

/// Collective. The nonzeros as they are stored on rank 0, and no rows on the others.
template <Scalar T>
LocalCsr<T> gather_on_first_rank(const SparseMatrix<T>& a);

template <Scalar T>
LocalCsr<T> upload_whole(Device& device, const HostCsr<T>& a);

/// `a`, with zeros where it lacks an entry of `pattern` or, if that is null, of the diagonal.
template <Scalar T>
LocalCsr<T> padded(Device& device, const LocalCsr<T>& a, const LocalCsr<T>* pattern);

}  // namespace krylith
