#pragma once

#include "precond/amg/cycle.hpp"

namespace krylith {

/// Collective. The input's matrix, near-null vectors and block size, which is found from the pattern if it is unknown.
template <Scalar T>
amg::Grid<T> finest_grid(const PreconditionerInput<T>& input);

/// Collective. A cycle of smoothed aggregation (Vaněk, Mandel and Brezina, 1996). Without near-null vectors, it takes a
/// constant for each unknown of a node.
template <Scalar S>
std::unique_ptr<Preconditioner<S>> make_amg(const PreconditionerInput<Wide<S>>& input,
                                            std::optional<amg::Placement> placement = {});

}  // namespace krylith
