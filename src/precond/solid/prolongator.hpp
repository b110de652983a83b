#pragma once

#include "precond/solid/node_blocks.hpp"

namespace krylith::solid {

/// Collective. Smoothed aggregation of whole nodes, which interpolates the grid's near-null vectors exactly. The
/// smoothing must have the inverse diagonal blocks and their radius. It uses up the values of the graph.
template <class T>
amg::Interpolation<T> aggregate_nodes(const amg::Grid<T>& grid, const NodeBlocks<T>& blocks,
                                      const amg::Smoothing<T>& smoothing);

}  // namespace krylith::solid
