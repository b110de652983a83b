#pragma once

#include "linalg/sparse/sparse_matrix.hpp"

namespace krylith {

/// The rows of A x = λ M x that stand for boundary conditions, whose unknowns are zero in every physical mode.
struct BoundaryRows {
    Index count = 0;
    Buffer<double> free{};  ///< 0 for each of those, and 1 for the others
    bool have_mass = false;
    bool are_unfit = false;        ///< A has anything but a positive diagonal in them
    bool some_are_unused = false;  ///< they are empty in both
    double usual_diagonal = 1;     ///< of the other rows, as A is stored
};

/// Collective. A and M are the stored matrices times those powers of two. Null `m` stands for the identity.
template <Scalar T>
BoundaryRows find_boundary_rows(SparseMatrix<T>& a, int a_exponent, Matrix<T>* m, int m_exponent);

}  // namespace krylith
