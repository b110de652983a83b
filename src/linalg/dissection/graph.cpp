#include "linalg/dissection/graph.hpp"

#include "linalg/dissection/graph_kernels.hpp"

namespace krylith::dissection {

WeightedGraph contract(Device& device, const GraphView& graph, const LocalIndex* groups, LocalIndex count,
                       bool sorted) {
    WeightedGraph coarse;
    coarse.weights = Buffer<LocalIndex>::zeros(device, count);
    coarse.offsets = Buffer<Index>::zeros(device, Index{count} + 1);
    const auto room = Buffer<Index>::zeros(device, Index{count} + 1);
    device.run(graph.count, MeasureGroups{graph, groups, coarse.weights.data(), room.data()});
    const auto slots = Buffer<NeighbourTables::Slot>::zeros(device, device.scan(room.data(), count));
    const NeighbourTables tables{room.data(), slots.data()};
    device.run(runs_of(graph.edges), JoinGroups{graph, groups, tables, coarse.offsets.data()});

    const Index edges = device.scan(coarse.offsets.data(), count);
    const Buffer<std::uint64_t> keys(device, edges);
    device.run(count, PackTables{tables, coarse.offsets.data(), keys.data()});
    if (sorted) device.sort_segments(keys.data(), edges, coarse.offsets.data(), count);
    coarse.neighbours = {device, edges};
    coarse.ties = {device, edges};
    device.run(edges, UnpackEdges{keys.data(), coarse.neighbours.data(), coarse.ties.data()});
    return coarse;
}

}  // namespace krylith::dissection
