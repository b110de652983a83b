#pragma once

#include "precond/amg/cycle.hpp"
#include "precond/solid/nodes.hpp"

namespace krylith::solid {

/// Collective. A cycle for an elliptic matrix of finite elements, with one unknown at each node or several. It finds
/// the nodes, coarsens quadratic elements to linear ones, and aggregates for the translations alone. It smooths by
/// Chebyshev's polynomial if the matrix is Hermitian, and by Jacobi if not. The grid needs nothing but its matrix.
template <Scalar S>
std::unique_ptr<amg::Cycle<S>> make_nodal_cycle(amg::Grid<Wide<S>> finest, const amg::CycleSettings& settings,
                                                const NodeHints<Wide<S>>& hints = {});

/// Collective. The same with block smoothers, and for all rigid motions: the `near_null` vectors if there are any, or
/// else those about the mesh's coordinates, or else those that the matrix shows.
template <Scalar S>
std::unique_ptr<amg::Cycle<S>> make_solid_cycle(amg::Grid<Wide<S>> finest, const amg::CycleSettings& settings,
                                                const NodeHints<Wide<S>>& hints, Block<Wide<S>> near_null);

}  // namespace krylith::solid
