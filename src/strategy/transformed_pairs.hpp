#pragma once

#include "strategy/eigen_request.hpp"
#include "strategy/pencil.hpp"

namespace krylith {

/// Collective. By Krylov-Schur on a SpectralTransform: around the request's shift, or on m⁻¹ a if it has none. Of a
/// complex shift, a Hermitian pencil takes the real part; any other must be complex itself.
template <Scalar T>
Eigenpairs<T> pairs_by_transform(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request);

}  // namespace krylith
