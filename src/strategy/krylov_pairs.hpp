#pragma once

// Eigenpairs by Krylov-Schur. All is collective.

#include "strategy/eigen_request.hpp"
#include "strategy/pencil.hpp"

namespace krylith {

/// On A itself, or on M⁻¹ A: for the outside of the spectrum. Sizes the subspace, chooses the basis and iterates.
/// Refuses a restart length or an iteration limit that cannot serve.
template <Scalar T>
Eigenpairs<T> pairs_by_krylov_schur(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request);

/// On (A - σ M)⁻¹ M, where σ is the request's shift. Its `which` ranks the values 1 / (λ - σ). Without a
/// shift, on M⁻¹ A.
template <Scalar T>
Eigenpairs<T> pairs_near_shift(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request);

/// The negative eigenvalues of the Hermitian a - σ m, in the pencil's units, from its factors. Nothing if there are
/// none to be had, or if they leave it in doubt, or if `stop`, which may be empty, cuts them short.
template <Scalar T>
std::optional<Index> count_below(const Pencil<T>& pencil, const Settings& settings, double sigma,
                                 const std::function<bool()>& stop);

}  // namespace krylith
