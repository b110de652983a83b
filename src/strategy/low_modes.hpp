#pragma once

#include "strategy/eigen_request.hpp"
#include "strategy/pencil.hpp"

namespace krylith {

/// Collective. The lowest eigenvalues of a Hermitian pencil times `sign`, by preconditioned LOBPCG or, if it is tiny,
/// by LAPACK. Nothing if they are not those that the request's `which` means: if negative ones outweigh the smallest
/// magnitudes, or if no shift makes the pencil definite.
template <Scalar T>
std::optional<Eigenpairs<T>> low_modes(const Pencil<T>& pencil, const Settings& settings,
                                       const EigenRequest<T>& request, double sign);

}  // namespace krylith
