#pragma once

#include "linalg/matrix.hpp"

namespace krylith {

/// What two products and the diagonal tell of a matrix.
struct Structure {
    /// Both allow for the rounding of an assembly: a relative difference of about 1e-12.
    bool symmetric = false;
    bool hermitian = false;
    Index positive_diagonals = 0;
    Index negative_diagonals = 0;
    Index zero_diagonals = 0;
    /// Every definite matrix is Hermitian with a diagonal of one sign. The converse does not hold.
    bool may_be_definite = false;
};

/// Collective.
template <Scalar T>
Structure analyse(Matrix<T>& matrix);

}  // namespace krylith
