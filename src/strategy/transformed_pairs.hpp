#pragma once

#include "strategy/eigen_request.hpp"
#include "strategy/pencil.hpp"

namespace krylith {

/// Collective. By Krylov-Schur on a SpectralTransform: around the request's shift, which must be real if T is, or on
/// m⁻¹ a if it has none.
template <Scalar T>
Eigenpairs<T> pairs_by_transform(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request);

}  // namespace krylith
