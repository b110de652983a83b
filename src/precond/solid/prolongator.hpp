#pragma once

#include "precond/solid/node_blocks.hpp"

namespace krylith::solid {

/// Collective. Smoothed aggregation of whole nodes, which interpolates the grid's near-null vectors exactly. The
/// smoothing must have the inverse diagonal blocks and their radius.
template <class T>
std::optional<amg::Coarsening<T>> coarsen_nodes(amg::SetUp& set_up, amg::Grid<T>& grid, NodeBlocks<T> blocks,
                                                const amg::Smoothing<T>& smoothing);

}  // namespace krylith::solid
