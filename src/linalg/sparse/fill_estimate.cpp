// Nested dissection, read from the leaves up, merges small cells of the graph into larger ones and eliminates the
// separators between them. A column of the factor is then about as long as the boundary of its cell. So we grow
// cells, level by level, and measure their boundaries in rows. The last few hundred are merged on the host.

#include "linalg/sparse/fill_estimate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "linalg/partitioner/cells.hpp"
#include "linalg/sparse/fill_estimate_kernels.hpp"

namespace krylith {
namespace {

using namespace fill_in;
using partitioner::Cells;

/// The rows of a first cell, for each neighbour of a row. It is then a few times as wide as the stencil.
constexpr double rows_per_neighbour = 16;

/// Of the cells of one level to those of the next.
constexpr double largest_ratio = 12;

/// Enough to show the shape of a body. The host's work grows with the square.
constexpr double host_cells = 256;

/// However small the matrix is.
constexpr double fewest_cells = 16;

/// For each vertex and ghost, the sum over the ranks of what `count` adds to it.
template <class Count>
Buffer<Index> count_on_all_ranks(const Context& context, const partitioner::Graph& graph, const Count& count) {
    const partitioner::Routes& routes = graph.ghosts.routes();
    Buffer<Index> counts;
    Buffer<Index> from_others;
    context.ranks().agree([&] {
        counts = Buffer<Index>::zeros(context.device(), graph.ghosts.size());
        from_others = {context.device(), routes.sent.size()};
        count(counts.data());
    });
    partitioner::all_to_all(context, counts.data() + graph.vertices(), routes.receive_counts, from_others.data(),
                            routes.send_counts);
    context.device().run(from_others.size(), AddCounts{from_others.data(), routes.sent.data(), counts.data()});
    graph.ghosts.fetch(counts.data());
    return counts;
}

/// A column of some hundred entries would close cycles between distant parts, and adds little to the factor.
void drop_hubs(const Context& context, partitioner::Graph& graph) {
    using partitioner::CountMentions;
    Device& device = context.device();
    double mentioned = 0;
    const Buffer<Index> mentions = count_on_all_ranks(context, graph, [&](Index* counts) {
        mentioned = evaluate(device, graph.vertices() / CountMentions::spacing, CountMentions{graph.view(), counts});
    });
    const Index most = 12 + context.ranks().sum(graph.neighbours.size()) / std::max<Index>(1, graph.global_vertices);
    if (context.ranks().sum(mentioned) <= static_cast<double>(most)) return;
    device.run(graph.vertices(),
               partitioner::DropHubs{graph.offsets.data(), graph.neighbours.data(), mentions.data(), most});
}

template <Scalar T>
partitioner::Graph graph_of(const SparseMatrix<T>& a) {
    const Context& context = a.context();
    Device& device = context.device();
    const Distribution& distribution = a.distribution();
    Buffer<Index> ghosts;
    context.ranks().agree([&] { ghosts = {device, distribution.halo.ghost_columns}; });
    partitioner::Graph graph{a.range().global, {context, distribution.partition, ghosts.data(), ghosts.size()}};
    context.ranks().agree([&] {
        graph.offsets = {device, a.rows() + 1};
        graph.weights = {device, a.rows()};
        ListNeighbours<T> list{a.local().pattern().stored_rows(), a.local().values(), graph.offsets.data(),
                               graph.weights.data(), nullptr};
        device.run(a.rows(), list);
        graph.neighbours = {device, device.scan(graph.offsets.data(), a.rows())};
        if (graph.neighbours.size() == 0) return;
        list.neighbours = graph.neighbours.data();
        device.run(a.rows(), list);
    });
    drop_hubs(context, graph);
    return graph;
}

struct Census {
    double coupled_rows;
    double edges;
    double mirrored;  ///< the edges of A + Aᵀ for each of A
};

template <Scalar T>
Census take_census(const SparseMatrix<T>& a, const partitioner::Graph& graph) {
    const Context& context = a.context();
    std::array<double, 4> sums{};
    context.ranks().agree([&] {
        if (graph.vertices() == 0) return;
        const auto sample =
            evaluate(context.device(), std::min<Index>(graph.vertices(), 2048 + graph.vertices() / 256),
                     SampleRows<T>{graph.view(), a.local().pattern().stored_rows(), a.local().values()});
        const auto coupled = evaluate(context.device(), graph.vertices(), CountCoupled{graph.weights.data()});
        sums = {coupled.rows, coupled.edges, sample.edges, sample.one_way};
    });
    context.ranks().sum_each(std::span<double>(sums));
    return {sums[0], sums[1], 1 + sums[3] / std::max(1.0, sums[2])};
}

/// Of a good ordering's separators to ours, as found with METIS on grids and finite elements. A narrow stencil leaves
/// ragged cells, and a wide one shares each row among more than two. An edge without its opposite is counted only once,
/// but such edges leave ragged cells too.
double separator_ratio(double neighbours, double mirrored) {
    return std::pow(neighbours / 8, 0.2) * std::sqrt(mirrored);
}

/// Gives the edges such ties that those between two cells add up to the size of a separator.
void tie_cut_edges(const Context& context, partitioner::Graph& graph, const Cells& cells) {
    Device& device = context.device();
    const Buffer<Index> incoming = count_on_all_ranks(context, graph, [&](Index* counts) {
        device.run(graph.vertices(), CountCutEdges{graph.view(), cells.numbers.data(), counts});
    });
    auto ties = partitioner::allocate_together<LocalIndex>(context, graph.neighbours.size());
    device.run(graph.vertices(), TieCutEdges{graph.view(), cells.numbers.data(), incoming.data(), ties.data()});
    graph.ties = std::move(ties);
}

partitioner::Graph contracted(const Context& context, const partitioner::Graph& graph, const Cells& cells) {
    return partitioner::contract(context, graph, cells, partitioner::largest_local).coarse;
}

/// The graph of the first cells, whose ties are separators.
partitioner::Graph contract_rows(const Context& context, partitioner::Graph& rows, double weight, double cell_weight) {
    const auto separate = [&](const Cells& cells) {
        tie_cut_edges(context, rows, cells);
        partitioner::Graph coarse = contracted(context, rows, cells);
        rows.ties = {};
        return coarse;
    };
    partitioner::Graph coarse = separate(partitioner::grow_compact_cells(context, rows, cell_weight));
    // In an expander, a cell that has closed a few cycles by chance closes ever more, and swallows the others' share.
    double heaviest = 0;
    context.ranks().agree(
        [&] { heaviest = evaluate(context.device(), coarse.vertices(), FindHeaviest{coarse.weights.data()}); });
    if (context.ranks().max(heaviest) <= std::min(weight / 4, 32 * cell_weight)) return coarse;
    return separate(partitioner::grow_cells(context, rows, cell_weight));
}

Boundaries measure_boundaries(const Context& context, partitioner::Graph& cells, double rows_per_tie) {
    std::array<double, 3> sums{};
    context.ranks().agree([&] {
        const Boundaries own = evaluate(context.device(), cells.vertices(),
                                        MeasureBoundaries{cells.view(), rows_per_tie, cells.weights.data()});
        sums = {own.sum, own.squares, own.cubes};
    });
    context.ranks().sum_each(std::span<double>(sums));
    return {sums[0], sums[1], sums[2]};
}

/// The rows that lie on the boundaries of the fine cells and not on those of the coarse ones. Each lies on two. From
/// the first to the last, the length of their columns follows a power law, as it does in a mesh of any dimension.
void eliminate_between(const Boundaries& fine, const Boundaries& coarse, FillEstimate& fill) {
    if (coarse.sum >= fine.sum) return;
    // Where parts of the graph come to an end, the power law does too.
    const double left = std::max(coarse.sum / fine.sum, 1e-3);
    const auto integral = [&](double first, double last) {
        const double growth = coarse.sum > 0 ? std::max(1.0, last / coarse.sum / (first / fine.sum)) : 1;
        const double exponent = std::log(growth * left);
        return first / 2 * -std::log(left) * (exponent != 0 ? std::expm1(exponent) / exponent : 1);
    };
    // A column also holds the rest of its separator, and the boundary of the other cell.
    constexpr double front = 1.3;
    fill.entries += front * integral(fine.squares, coarse.squares);
    fill.multiply_adds += front * front / 2 * integral(fine.cubes, coarse.cubes);
}

/// Merges the cells in pairs until none has a neighbour. The one with the shortest boundary goes first, as in a
/// minimum-degree ordering, and with the neighbour of whose boundary it covers most.
void eliminate_all(std::span<const WeightedEdge> edges, Index cells, double rows_per_tie, FillEstimate& fill) {
    std::vector<float> separators(cells * cells);
    const auto of = [&](Index cell) { return std::span(separators).subspan(cell * cells, cells); };
    std::vector<double> boundaries(cells);
    for (const WeightedEdge& edge : edges) {
        if (edge.from == edge.to) continue;
        const auto half = static_cast<float>(rows_per_tie / 2 * edge.weight);
        of(edge.from)[edge.to] += half;
        of(edge.to)[edge.from] += half;
        boundaries[edge.from] += half;
        boundaries[edge.to] += half;
    }
    std::vector<Index> left(cells);
    std::iota(left.begin(), left.end(), 0);
    while (!left.empty()) {
        const auto shortest = std::ranges::min_element(left, {}, [&](Index cell) { return boundaries[cell]; });
        const Index cell = *shortest;
        left.erase(shortest);
        Index partner = cell;
        double best = 0;
        for (const Index other : left) {
            if (of(cell)[other] == 0) continue;
            const double share = of(cell)[other] / boundaries[other];
            if (share <= best) continue;
            best = share;
            partner = other;
        }
        if (partner == cell) continue;
        const double separator = of(cell)[partner];
        double boundary = 0;
        for (const Index other : left) {
            if (other == partner) continue;
            if (of(cell)[other] > 0) of(other)[partner] = of(partner)[other] += of(cell)[other];
            boundary += of(partner)[other];
        }
        boundaries[partner] = boundary;
        fill.entries += separator * (boundary + separator / 2);
        fill.multiply_adds += separator * (boundary * (boundary + separator) + separator * separator / 3) / 2;
    }
}

}  // namespace

template <Scalar T>
FillEstimate estimate_fill(const SparseMatrix<T>& a) {
    const Context& context = a.context();
    const Communicator& ranks = context.ranks();
    const Device::Phase phase(context.device(), "estimate fill");
    partitioner::Graph graph = graph_of(a);
    const Census census = take_census(a, graph);
    const auto rows = static_cast<double>(a.range().global);
    FillEstimate fill{rows, rows / 2};
    if (census.edges == 0) return fill;

    const double degree = census.mirrored * census.edges / census.coupled_rows;
    const double width = std::min<double>(degree, most_kept);
    const double rows_per_tie = separator_ratio(width, census.mirrored) / tie_per_row;
    // The first columns are those of the matrix, of whose entries half lie below the diagonal.
    const double first = degree / 2;
    Boundaries fine{2 * census.coupled_rows, 2 * census.coupled_rows * first, 2 * census.coupled_rows * first * first};
    double weight = census.edges;
    double wanted = std::clamp(census.coupled_rows / (rows_per_neighbour * width), fewest_cells, 0x1p30);
    for (int level = 0;; ++level) {
        graph = level == 0
                    ? contract_rows(context, graph, weight, weight / wanted)
                    : contracted(context, graph, partitioner::grow_compact_cells(context, graph, weight / wanted));
        const Boundaries coarse = measure_boundaries(context, graph, rows_per_tie);
        eliminate_between(fine, coarse, fill);
        fine = coarse;
        const double excess = static_cast<double>(graph.global_vertices) / host_cells;
        if (excess <= 2 || fine.sum == 0) break;
        weight = fine.sum / rows_per_tie;
        wanted = host_cells * std::pow(excess, 1 - 1 / std::ceil(std::log(excess) / std::log(largest_ratio)));
    }

    if (fine.sum > 0) {
        std::vector<Index> numbers;
        const HostArray<WeightedEdge> edges = partitioner::gather_edges(context, graph, 1, numbers);
        ranks.agree([&] {
            if (ranks.rank() == 0) eliminate_all(edges, graph.global_vertices, rows_per_tie, fill);
        });
    }
    ranks.broadcast(fill);
    const double dense = rows * (rows + 1) / 2;
    return {std::min(fill.entries, dense), std::min(fill.multiply_adds, dense * (2 * rows + 1) / 6)};
}

#define INSTANTIATE(T) template FillEstimate estimate_fill(const SparseMatrix<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
