#pragma once

#include "linalg/dissection/dissection.hpp"
#include "linalg/dissection/graph.hpp"

namespace krylith::dissection {

/// Stand for the vertex of a row that is not dissected: a hub is eliminated last, and an isolated row first.
inline constexpr LocalIndex hub_row = -1;
inline constexpr LocalIndex isolated_row = -2;

/// The graph of A + Aᵀ, in which rows with nearly the same neighbours are one vertex. Its neighbours are sorted.
struct CompressedGraph {
    GraphView graph{};  ///< of `storage`, or of the pattern; a vertex without weight is to be ignored
    Buffer<LocalIndex> vertex_of_row;
    LocalIndex isolated = 0;
    WeightedGraph storage;
};

/// Waits.
CompressedGraph compress(Device& device, const SquarePattern& pattern);

}  // namespace krylith::dissection
