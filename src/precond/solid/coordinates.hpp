#pragma once

#include "precond/solid/coordinates_kernels.hpp"
#include "precond/solid/node_blocks.hpp"

namespace krylith::solid {

struct RecoveredPlaces {
    Buffer<Point> points{};  ///< for this rank's nodes, up to a shift and a factor
    /// The energy of the rotations about them, over that of any motions with the same gradients. A free body has 0, and
    /// one that is held all around about a third.
    double energy = 1;
    int steps = 0;
};

/// Collective, on all ranks. Places for the nodes of a solid in 2 or 3 dimensions, from its stiffness alone.
///
/// With T_ij = tr A_ij and L_ij = T_ij I - A_ijᵀ, xᵀ L x is the energy of the rotations that are made from places x. So
/// the places are the lowest mode of L x = λ (T ⊗ I) x, which LOBPCG finds under scalar multigrid for T.
///
/// `translations` has a column for each dimension. `earlier` places are kept if they still fit. It uses up the values
/// of the graph.
template <class T>
RecoveredPlaces recover_places(const NodeBlocks<T>& blocks, Block<T> translations, RecoveredPlaces earlier);

}  // namespace krylith::solid
