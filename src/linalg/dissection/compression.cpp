#include "linalg/dissection/compression.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/dissection/compression_kernels.hpp"
#include "linalg/dissection/graph_kernels.hpp"

namespace krylith::dissection {
namespace {

bool is_symmetric(Device& device, const GraphView& pattern) {
    const HashAsymmetry::Sums sums = evaluate(device, runs_of(pattern.edges), HashAsymmetry{pattern});
    return std::ranges::all_of(sums.words, [](double word) { return word == 0; });
}

WeightedGraph symmetrised(Device& device, const GraphView& pattern) {
    WeightedGraph graph;
    graph.offsets = Buffer<Index>::zeros(device, Index{pattern.count} + 1);
    device.run(runs_of(pattern.edges), MirrorEntries{pattern, graph.offsets.data(), nullptr});
    const Index edges = device.scan(graph.offsets.data(), pattern.count);
    Buffer<Index> cursors(device, pattern.count);
    cursors.copy_from(graph.offsets.data());
    const Buffer<std::uint64_t> keys(device, edges);
    device.run(runs_of(pattern.edges), MirrorEntries{pattern, cursors.data(), keys.data()});
    device.sort_segments(keys.data(), edges, graph.offsets.data(), pattern.count);
    graph.neighbours = {device, edges};
    device.run(edges, UnpackEdges{keys.data(), graph.neighbours.data(), nullptr});
    return graph;
}

/// The length above which a row is a hub. Hubs are dense, or else far longer than the mean row and so few that a dense
/// block of them is harmless.
Index longest_ordinary_row(Device& device, const GraphView& graph, LocalIndex isolated) {
    const Index coupled = std::max(1, graph.count - isolated);
    const double root = std::sqrt(static_cast<double>(coupled));
    Index length = std::max<Index>(16, 4 * graph.edges / coupled);
    const CountLongRows::Sums rows = evaluate(device, graph.count, CountLongRows{graph, length});
    for (const double longer : rows.longer) {
        if (longer <= root / 2 || static_cast<double>(length) > 10 * root) break;
        length *= 2;
    }
    return length;
}

}  // namespace

CompressedGraph compress(Device& device, const SquarePattern& pattern) {
    const LocalIndex rows = pattern.rows;
    CompressedGraph result;
    GraphView& graph = result.graph;
    graph = {pattern.offsets, pattern.columns, nullptr, nullptr, rows, 0};
    device.download(&graph.edges, pattern.offsets + rows, sizeof graph.edges);
    if (!is_symmetric(device, graph)) {
        result.storage = symmetrised(device, graph);
        graph = result.storage.view();
    }
    result.isolated = static_cast<LocalIndex>(evaluate(device, rows, CountIsolated{graph}));
    const Index longest = longest_ordinary_row(device, graph, result.isolated);

    result.storage.weights = {device, rows};
    graph.weights = result.storage.weights.data();
    const Buffer<std::uint64_t> sketches(device, rows);
    const Buffer<LocalIndex> alike(device, rows);
    const Buffer<Index> numbers(device, Index{rows} + 1);
    device.run(rows, SketchRows{graph, longest, result.storage.weights.data(), sketches.data()});
    device.run(rows, FindAlike{graph, sketches.data(), alike.data()});
    device.run(rows, MarkLeadingRows{graph.weights, alike.data(), numbers.data()});
    const auto vertices = static_cast<LocalIndex>(device.scan(numbers.data(), rows));

    const bool pays = vertices > 0 && vertices < 0.85 * rows;
    result.vertex_of_row = {device, rows};
    device.run(rows, NumberRows{graph, alike.data(), pays ? numbers.data() : nullptr, result.vertex_of_row.data()});
    if (pays) {
        result.storage = contract(device, graph, result.vertex_of_row.data(), vertices, true);
        graph = result.storage.view();
    }
    return result;
}

}  // namespace krylith::dissection
