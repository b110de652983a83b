#pragma once

#include "linalg/sparse/sparse_matrix.hpp"

namespace krylith {

/// The size of a Cholesky factor of the pattern of A + Aᵀ, after a good ordering. LU takes twice as much of both.
struct FillEstimate {
    double entries = 0;
    double multiply_adds = 0;
};

/// Collective, and the same on every rank. It orders nothing, and takes about as long as a few dozen products.
template <Scalar T>
FillEstimate estimate_fill(const SparseMatrix<T>& a);

}  // namespace krylith
