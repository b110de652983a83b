#include "linalg/dissection/leaves.hpp"

#include "linalg/dissection/leaves_kernels.hpp"

namespace krylith::dissection {

Buffer<std::uint8_t> order_leaves(Device& device, const GraphView& graph, const LocalIndex* node_of,
                                  const Buffer<std::uint8_t>& is_leaf) {
    const auto nodes = static_cast<LocalIndex>(is_leaf.size());
    const Buffer<Index> keys(device, graph.count);
    device.run(graph.count, KeyByLeaf{node_of, is_leaf.data(), nodes, keys.data()});
    device.sort_unique(keys.data(), graph.count);
    const Buffer<LocalIndex> places(device, graph.count);
    const auto firsts = Buffer<LocalIndex>::zeros(device, nodes);
    const auto ends = Buffer<LocalIndex>::zeros(device, nodes);
    const LeafMembers members{keys.data(), places.data(), firsts.data(), ends.data(), nodes};
    device.run(graph.count, PlaceByLeaf{members, graph.count});

    const Buffer<LeafRow> rows(device, graph.count);
    auto ranks = Buffer<std::uint8_t>::zeros(device, graph.count);
    device.run(graph.count, FillLeafRows{graph, members, rows.data()});
    device.run(nodes, EliminateLeaves{members, rows.data(), ranks.data()});
    return ranks;
}

}  // namespace krylith::dissection
