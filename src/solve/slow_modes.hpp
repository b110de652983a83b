#pragma once

#include "precond/recycle_space.hpp"

namespace krylith {

/// Collective. Replaces the space's modes and iterates by the Ritz vectors in their span whose values are nearest to
/// zero; for a matrix that is not `hermitian`, by Schur vectors. If A is `preconditioned`, the values are those of A
/// over the size of its diagonal, which any preconditioner takes out. Given their magnitudes in rising order, `choose`
/// says how many. It costs a product for each mode and each step, and one wait.
template <Scalar T>
void find_slow_modes(Matrix<T>& a, RecycleSpace<T>& space, bool hermitian, bool preconditioned,
                     const std::function<int(std::span<const double>)>& choose);

}  // namespace krylith
