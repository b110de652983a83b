#pragma once

#include "strategy/eigen_request.hpp"
#include "strategy/pencil.hpp"

namespace krylith {

/// Collective. Chooses the method and runs it. Refuses a request that the pencil has no answer to.
template <Scalar T>
Eigenpairs<T> find_eigenpairs(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request);

}  // namespace krylith
