#include "linalg/partitioner/graph.hpp"

namespace krylith::partitioner {
namespace {

/// A dense column would draw the whole graph into one cell, and is sent to every rank under any partition.
void drop_hubs(Device& device, Graph& graph) {
    const Index samples = graph.vertices() / CountMentions::spacing;
    if (samples == 0) return;
    const auto mentions = Buffer<Index>::zeros(device, graph.ghosts.size());
    const Index most = 12 + graph.neighbours.size() / graph.vertices();
    if (evaluate(device, samples, CountMentions{graph.view(), mentions.data()}) <= static_cast<double>(most)) return;
    device.run(graph.vertices(), DropHubs{graph.offsets.data(), graph.neighbours.data(), mentions.data(), most});
}

}  // namespace

HostArray<WeightedEdge> gather_edges(const Context& context, const Graph& graph, int holders,
                                     std::vector<Index>& numbers) {
    const Communicator& ranks = context.ranks();
    const auto on_device = allocate_together<Index>(context, graph.ghosts.size());
    context.device().run(graph.vertices(), CountFrom{graph.ghosts.first(), on_device.data()});
    graph.ghosts.fetch(on_device.data());

    std::vector<WeightedEdge> copies;
    std::vector<Index> counts(ranks.size());
    ranks.agree([&] {
        numbers = on_device.download();
        const std::vector<Index> offsets = graph.offsets.download();
        const std::vector<LocalIndex> neighbours = graph.neighbours.download();
        const std::vector<LocalIndex> ties = graph.ties.download();
        const std::vector<LocalIndex> weights = graph.weights.download();
        const GraphView view{offsets.data(), neighbours.data(), ties.empty() ? nullptr : ties.data(), weights.data(),
                             0};
        std::vector<WeightedEdge> edges;
        for (Index v = 0; v < graph.vertices(); ++v) {
            const auto from = static_cast<LocalIndex>(numbers[v]);
            edges.push_back({from, from, weights[v]});
            view.each_edge(v, [&](LocalIndex u, LocalIndex tie) {
                edges.push_back({from, static_cast<LocalIndex>(numbers[u]), tie});
            });
        }
        for (int rank = 0; rank < holders; ++rank) {
            counts[rank] = std::ssize(edges);
            copies.insert(copies.end(), edges.begin(), edges.end());
        }
    });
    return ranks.exchange(copies.data(), counts, ranks.incoming_counts(counts));
}

Ghosts ghost_nodes(const Context& context, const DevicePattern& pattern, int block_size) {
    std::vector<Index> starts{0};
    for (int rank = 0; rank < pattern.holders.ranks(); ++rank)
        starts.push_back(ceil_divide<Index>(pattern.holders.end(rank), block_size));
    return {context, RowPartition(std::move(starts)), pattern.columns, pattern.entries, block_size};
}

Graph graph_of_nodes(const Context& context, const DevicePattern& pattern, int block_size, Ghosts ghosts) {
    Device& device = context.device();
    Graph graph{ceil_divide<Index>(pattern.range.global, block_size), std::move(ghosts)};
    context.ranks().agree([&] {
        const Index vertices = graph.vertices();
        graph.offsets = {device, vertices + 1};
        graph.weights = {device, vertices};
        const PatternView rows = view_of(pattern);
        const Numbering& numbering = graph.ghosts.numbering();
        Index* offsets = graph.offsets.data();
        if (block_size == 1) {
            device.run(vertices, WeighRows{rows, offsets, graph.weights.data()});
        } else {
            device.run(vertices, LinkNodes{rows, block_size, numbering, offsets, graph.weights.data(), nullptr});
        }
        graph.neighbours = {device, device.scan(offsets, vertices)};
        if (graph.neighbours.size() == 0) return;
        if (const RowLanes lanes(device); block_size == 1) {
            device.run(vertices * lanes.count(), LinkRows{lanes, rows, numbering, offsets, graph.neighbours.data()});
        } else {
            device.run(vertices, LinkNodes{rows, block_size, numbering, offsets, nullptr, graph.neighbours.data()});
        }
        drop_hubs(device, graph);
    });
    return graph;
}

Buffer<int> parts_of_rows(const Context& context, const DevicePattern& pattern, int block_size, const Graph& nodes,
                          const Buffer<int>& marks) {
    int earlier = 0;
    if (block_size > 1) {
        int last = -1;
        if (nodes.vertices() > 0) context.device().download(&last, marks.data() + nodes.vertices() - 1, sizeof last);
        const std::vector<int> lasts = context.ranks().gather_all(last);
        for (const int mark : std::span(lasts).first(context.ranks().rank())) earlier = mark < 0 ? earlier : mark / 2;
    }
    auto parts = allocate_together<int>(context, pattern.range.count);
    context.device().run(parts.size(), PartsOfRows{marks.data(), pattern.range.first, nodes.ghosts.first(), block_size,
                                                   earlier, parts.data()});
    return parts;
}

}  // namespace krylith::partitioner
