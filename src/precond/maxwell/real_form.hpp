#pragma once

#include "linalg/distributed/distributed_csr.hpp"

namespace krylith::maxwell {

using RealCsr = DistributedCsr<double>;

/// The real matrix with a positive diagonal that stands in for ±K ± M or ±K ± i M: K + M. If K and M are semidefinite,
/// the eigenvalues of (K + M)⁻¹(K + i M) lie between 1 and i, so its inverse serves as well as the matrix's own.
struct RealForm {
    RealCsr matrix;
    double sign;  ///< of the real part
};

/// Collective. `row_factors` make the matrix symmetric, and may be null. The diagonal is raised by `regularisation` of
/// itself, so that a region without a mass term is not left with the signs of rounding errors.
template <Scalar T>
RealForm real_form(const SparseMatrix<T>& a, const double* row_factors);

}  // namespace krylith::maxwell
