#pragma once

#include "linalg/dissection/graph.hpp"

namespace krylith::dissection {

/// A connected subgraph of at most so many vertices is not dissected.
inline constexpr int leaf_vertices = 128;

/// Each vertex's rank in the minimum degree order of its leaf, and zero if it is in none. `node_of` gives each vertex's
/// node of the tree, or is negative, and `is_leaf` tells the nodes apart. Waits.
Buffer<std::uint8_t> order_leaves(Device& device, const GraphView& graph, const LocalIndex* node_of,
                                  const Buffer<std::uint8_t>& is_leaf);

}  // namespace krylith::dissection
