#pragma once

#include "linalg/sparse/sparse_matrix.hpp"

namespace krylith {

/// How the rows of a sparse matrix compare with their diagonal entries. Counts are of rows, over all ranks.
struct RowSurvey {
    Index weak = 0;      ///< the diagonal is below a hundredth of another entry
    Index dominant = 0;  ///< the other entries together are clearly below the diagonal
    Index balanced = 0;  ///< the entries nearly cancel, as those of a discrete derivative do
    Index shifted = 0;   ///< of those, the rows whose sum opposes the diagonal, as in a wave equation
    Index empty = 0;     ///< all is zero
    /// The rows for each one that leaks, as those beside a fixed value do. On a mesh it is about the number of cells
    /// across, and Jacobi's steps grow with it. Infinite if all rows sum to zero.
    double span = 0;
    /// If many balanced rows have a coupling that is tiny beside their others, the usual ratio; or else 1. It shows a
    /// jump in a coefficient, or a thin barrier, whatever the units of the rows.
    double contrast = 1;
    Index heavy = 0;   ///< the other entries together far outweigh the diagonal, unlike those of a second derivative
    Index damped = 0;  ///< the sum is clearly on the side of the diagonal, as in a mass matrix or a short time step
    /// Couplings of the diagonal's own sign are over a tenth of all off the diagonal. An M-matrix has no such row.
    Index opposed = 0;
};

/// Collective. Reads the matrix once, on the device.
template <Scalar T>
RowSurvey survey_rows(const SparseMatrix<T>& a);

}  // namespace krylith
