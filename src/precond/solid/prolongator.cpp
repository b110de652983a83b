#include "precond/solid/prolongator.hpp"

#include "linalg/csr/csr_algebra.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "precond/solid/prolongator_kernels.hpp"

namespace krylith::solid {
namespace {

/// No node of a mesh or of its coarse levels has ten times the mean number of neighbours.
amg::LongRows long_rows_of(const DistributedCsr<double>& graph) {
    const Index nodes = graph.rows().global;
    const Index hub = std::max<Index>(64, 10 * graph.entries() / std::max<Index>(1, nodes));
    return {hub, std::max(hub, nodes / 2)};
}

template <class T>
amg::Aggregates find_aggregates(const NodeBlocks<T>& blocks, const T* inverse_blocks, amg::LongRows long_rows) {
    const DistributedCsr<double>& graph = blocks.graph.csr;
    const Workers& workers = graph.workers;
    Device& device = workers.device();
    const Index nodes = blocks.graph.nodes();
    const auto scales = workers.allocate<NodeScales>(blocks.graph.with_ghosts());
    device.run(nodes, ScaleNodes<T>{inverse_blocks, blocks.size, scales.data()});
    graph.exchange().refresh(scales.data());
    device.run(blocks.graph.entries(), MeasureBlocks<T>{blocks.view(), scales.data()});
    device.run(nodes, MarkStrong{graph.view(), scales.data(), 0.05, 0.2});
    amg::Aggregates aggregates;
    workers.ranks().agree([&] {
        aggregates = amg::aggregate(device, graph.local, graph.columns.halo, {1, 0, nodes}, long_rows);
    });
    return aggregates;
}

/// The R of the near-null vectors on each aggregate. It is also written to `coarse`.
template <class T>
Buffer<SmallMatrix<T>> factor_near_null(const amg::Grid<T>& grid, const amg::Aggregates& aggregates, Block<T> coarse) {
    const Workers& workers = grid.workers();
    Device& device = workers.device();
    LocalCsr<double> members =
        emit_rows<double>(workers, aggregates.of_node.size(), MemberRows{aggregates.of_node.data()});
    workers.ranks().agree([&] { members = transpose(device, members, 0, aggregates.count, false); });
    auto factors = workers.allocate<SmallMatrix<T>>(aggregates.count);
    device.run(aggregates.count * coarse.columns * coarse.columns,
               SumGram<T>{members.view(), grid.block_size, grid.near_null.block(), factors.data()});
    device.run(aggregates.count, FactorGram<T>{factors.data(), coarse});
    return factors;
}

}  // namespace

template <class T>
amg::Interpolation<T> aggregate_nodes(const amg::Grid<T>& grid, const NodeBlocks<T>& blocks,
                                      const amg::Smoothing<T>& smoothing) {
    const Workers& workers = grid.workers();
    Device& device = workers.device();
    const DistributedCsr<double>& graph = blocks.graph.csr;
    const Index nodes = blocks.graph.nodes();
    const int size = blocks.size;
    const int width = grid.near_null.block().columns;
    const T* inverse_blocks = smoothing.matrix.values.data();
    const amg::LongRows long_rows = long_rows_of(graph);
    const amg::Aggregates aggregates = find_aggregates(blocks, inverse_blocks, long_rows);

    const Device::Phase phase(device, "prolongator");
    const RowPartition partition = workers.partition(aggregates.count);
    Vectors<T> coarse = workers.vectors<T>(aggregates.count * width, width);
    const Buffer<SmallMatrix<T>> factors = factor_near_null(grid, aggregates, coarse.block());
    auto tentative = workers.allocate<SmallMatrix<T>>(blocks.graph.with_ghosts());
    const auto of_nodes = workers.allocate<LocalIndex>(blocks.graph.with_ghosts());
    device.run(nodes * size, TentativeBlocks<T>{aggregates.of_node.data(), workers.own(partition).first, factors.data(),
                                                size, grid.near_null.block(), tentative.data(), of_nodes.data()});
    GhostExchange exchange = graph.exchange();
    exchange.refresh(tentative.data());
    exchange.refresh(of_nodes.data());

    const DistributedCsr<double> pattern = make_rows<double>(
        workers, graph.row_partition, partition, ReachedAggregates{graph.view(), of_nodes.data(), long_rows.hub});
    const Index entries = pattern.local.columns.size();
    const Buffer<LocalIndex> numbers = pattern.column_numbers();
    const auto rows = workers.allocate<LocalIndex>(entries);
    const auto values = workers.allocate<T>(entries * size * width);
    const ProlongatorView<T> p{pattern.view(), numbers.data(), values.data(), size, width};
    device.run(nodes, NoteRows{pattern.view().offsets, rows.data()});
    // The radius is a tenth above the estimate.
    const double omega = 1.1 * 4 / 3 / smoothing.radius;
    device.run(entries * width, SmoothTentative<T>{blocks.view(), inverse_blocks, omega, long_rows.hub, of_nodes.data(),
                                                   tentative.data(), rows.data(), p});
    tentative = {};
    const Buffer<SmallMatrix<T>> all_factors = pattern.exchange().extended(factors.data());
    device.run(nodes, FilterProlongator<T>{p, of_nodes.data(), all_factors.data(), 0.1});
    return {.p = make_rows<T>(workers, grid.a.row_partition, workers.partition(aggregates.count * width),
                              ProlongatorRows<T>{p}),
            .block_size = width,
            .near_null = std::move(coarse)};
}

#define INSTANTIATE(T) \
    template amg::Interpolation<T> aggregate_nodes(const amg::Grid<T>&, const NodeBlocks<T>&, const amg::Smoothing<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::solid
