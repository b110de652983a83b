#pragma once

// The graphs of a multilevel partition. All is collective.

#include "linalg/partitioner/ghosts.hpp"
#include "linalg/partitioner/graph_kernels.hpp"
#include "linalg/partitioner/partitioner.hpp"
#include "partition/bisection.hpp"

namespace krylith::partitioner {

/// A weighted graph whose vertices are spread over the ranks. An edge need not have its opposite.
struct Graph {
    Index global_vertices = 0;
    Ghosts ghosts;
    Buffer<Index> offsets{};
    Buffer<LocalIndex> neighbours{};
    Buffer<LocalIndex> ties{};
    Buffer<LocalIndex> weights{};

    [[nodiscard]] Index vertices() const { return ghosts.owned(); }
    [[nodiscard]] GraphView view() const {
        return {offsets.data(), neighbours.data(), ties.data(), weights.data(), ghosts.first()};
    }
};

inline PatternView view_of(const DevicePattern& pattern) {
    return {pattern.offsets, pattern.columns, pattern.range.first, pattern.range.count};
}

/// The mesh nodes, of `block_size` rows each, that the rows of this rank touch. A node belongs to the rank that has its
/// first row.
Ghosts ghost_nodes(const Context& context, const DevicePattern& pattern, int block_size);

/// A vertex for each node, weighted by its nonzeros.
Graph graph_of_nodes(const Context& context, const DevicePattern& pattern, int block_size, Ghosts ghosts);

/// The whole graph on each of the first ranks, and the global number of each vertex and ghost of this one.
HostArray<WeightedEdge> gather_edges(const Context& context, const Graph& graph, int holders,
                                     std::vector<Index>& numbers);

/// From twice the part of each node, or one more, the part of each row.
Buffer<int> parts_of_rows(const Context& context, const DevicePattern& pattern, int block_size, const Graph& nodes,
                          const Buffer<int>& marks);

}  // namespace krylith::partitioner
