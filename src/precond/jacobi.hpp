#pragma once

#include "linalg/matrix.hpp"
#include "precond/jacobi_kernels.hpp"

namespace krylith {

/// Collective. The inverse of the diagonal, laid out like Matrix::diagonal(). It is plain data rather than
/// an operator, because the methods fold it into the matrix or into their own passes. A zero on the
/// diagonal is taken to be as large as the matrix's largest entry.
template <Scalar T>
Buffer<T> jacobi(Matrix<T>& matrix) {
    Buffer<T> diagonal = matrix.diagonal();
    matrix.context().device().run(diagonal.size(), InvertDiagonal<T>{diagonal.data()});
    return diagonal;
}

}  // namespace krylith
