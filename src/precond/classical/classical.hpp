#pragma once

#include "precond/amg/cycle.hpp"

namespace krylith {

/// Classical multigrid, for transport, stretched elements and jumping coefficients. `hermitian` must be the cycle's; a
/// matrix that is not gets a Petrov-Galerkin restriction. The unknowns of a node are coarsened apart if the finest grid
/// has a block size, and its near-null vectors are not used. `scaling` is that which made the finest matrix from the
/// user's, if there was any, and is read while the cycle is made. A recipe serves one cycle.
template <Scalar T>
std::shared_ptr<amg::Recipe<T>> classical_recipe(bool hermitian, Scaling scaling = {});

/// Collective. A cycle with that recipe.
template <Scalar S>
std::unique_ptr<Preconditioner<S>> make_classical(const PreconditionerInput<Wide<S>>& input,
                                                  std::optional<amg::Placement> placement = {});

}  // namespace krylith
