#pragma once

#include "linalg/sparse/sparse_matrix.hpp"

namespace krylith {

/// Collective. Whether a matrix looks like a saddle point that `--precond saddle` suits. `scaling` made it from the
/// user's, as in PreconditionerInput. It reads the diagonal, and a few thousand rows with their mirror images.
template <Scalar T>
bool looks_like_saddle_point(SparseMatrix<T>& a, const Scaling& scaling);

}  // namespace krylith
