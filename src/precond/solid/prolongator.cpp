#include "precond/solid/prolongator.hpp"

#include "linalg/csr/csr_algebra.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "precond/amg/known_product.hpp"
#include "precond/solid/block_csr.hpp"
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
    // The smaller aggregates of the higher bar keep the steps from growing with a nearly incompressible body. Nodes
    // with rotations have so many neighbours that it would only add levels.
    constexpr double threshold = 0.05;
    device.run(Warp::elements(device, nodes),
               MarkStrong{graph.view(), scales.data(), threshold, blocks.size > 3 ? 0.2 : 0.35});
    amg::Aggregates aggregates;
    workers.ranks().agree([&] {
        aggregates = amg::aggregate(device, graph.local, graph.columns.halo, {1, 0, nodes}, long_rows);
    });
    return aggregates;
}

/// The R of the near-null vectors on each aggregate, with zeros around it. It is also written to `coarse`.
template <class T>
Buffer<SmallMatrix<T>> factor_near_null(const amg::Grid<T>& grid, const amg::Aggregates& aggregates, Block<T> coarse) {
    const Workers& workers = grid.workers();
    Device& device = workers.device();
    LocalCsr<double> members =
        emit_rows<double>(workers, aggregates.of_node.size(), MemberRows{aggregates.of_node.data()});
    workers.ranks().agree([&] { members = transpose(device, members, 0, aggregates.count, false); });
    auto factors = workers.zeros<SmallMatrix<T>>(aggregates.count);
    device.run(aggregates.count * coarse.columns * coarse.columns,
               SumGram<T>{members.view(), grid.block_size, grid.near_null.block(), factors.data()});
    device.run(aggregates.count, FactorGram<T>{factors.data(), coarse});
    return factors;
}

/// Also gives the coarse near-null vectors.
template <class T>
BlockCsr<T> smoothed_prolongator(const amg::Grid<T>& grid, const NodeBlocks<T>& blocks,
                                 const amg::Smoothing<T>& smoothing, const amg::Aggregates& aggregates,
                                 const RowPartition& partition, Index hub_length, Block<T> coarse) {
    const Workers& workers = grid.workers();
    Device& device = workers.device();
    const DistributedCsr<double>& graph = blocks.graph.csr;
    const Index nodes = blocks.graph.nodes();
    const int size = blocks.size;
    const int width = grid.near_null.block().columns;
    const T* inverse_blocks = smoothing.matrix.values.data();
    const Device::Phase phase(device, "prolongator");
    const Buffer<SmallMatrix<T>> factors = factor_near_null(grid, aggregates, coarse);
    auto tentative = workers.allocate<SmallMatrix<T>>(blocks.graph.with_ghosts());
    const auto of_nodes = workers.allocate<LocalIndex>(blocks.graph.with_ghosts());
    device.run(nodes * size, TentativeBlocks<T>{aggregates.of_node.data(), workers.own(partition).first, factors.data(),
                                                size, grid.near_null.block(), tentative.data(), of_nodes.data()});
    GhostExchange exchange = graph.exchange();
    exchange.refresh(tentative.data());
    exchange.refresh(of_nodes.data());

    const DistributedCsr<double> pattern = make_rows<double>(
        workers, graph.row_partition, partition, ReachedAggregates{graph.view(), of_nodes.data(), hub_length});
    const Index entries = pattern.local.columns.size();
    const Buffer<LocalIndex> numbers = pattern.column_numbers();
    const auto rows = workers.allocate<LocalIndex>(entries);
    const auto values = workers.allocate<T>(entries * size * width);
    const ProlongatorView<T> p{pattern.view(), numbers.data(), values.data(), size, width};
    device.run(nodes, NoteRows{pattern.view().offsets, rows.data()});
    // The radius is a tenth above the estimate.
    const double omega = 1.1 * 4 / 3 / smoothing.radius;
    with_block_shape(size, width, [&]<class Shape>(Shape) {
        device.run(entries * width / Shape::columns,
                   SmoothTentative<T, Shape>{blocks.view(), inverse_blocks, omega, hub_length, of_nodes.data(),
                                             tentative.data(), rows.data(), p});
    });
    tentative = {};
    const Buffer<SmallMatrix<T>> all_factors = pattern.exchange().extended(factors.data());
    device.run(entries, MeasureProlongator<T>{p});
    device.run(nodes, DropSmallBlocks{pattern.view(), numbers.data(), of_nodes.data(), 0.1});
    device.run(nodes * size, MakeUpForDropped<T>{p, all_factors.data()});
    BlockCsr<T> kept(workers, emit_rows<double>(workers, nodes, KeptBlocks{pattern.view(), numbers.data()}), size,
                     width);
    const Buffer<LocalIndex> kept_rows = kept.rows_of_blocks(workers);
    device.run(kept_rows.size() * size, CopyKeptBlocks<T>{p, kept_rows.data(), kept.view()});
    return kept;
}

}  // namespace

template <class T>
std::optional<amg::Coarsening<T>> coarsen_nodes(amg::SetUp& set_up, amg::Grid<T>& grid, NodeBlocks<T> blocks,
                                                const amg::Smoothing<T>& smoothing) {
    const Workers& workers = grid.workers();
    const int width = grid.near_null.block().columns;
    const amg::LongRows long_rows = long_rows_of(blocks.graph.csr);
    const amg::Aggregates aggregates = find_aggregates(blocks, smoothing.matrix.values.data(), long_rows);
    const RowPartition partition = workers.partition(aggregates.count);
    Vectors<T> near_null = workers.vectors<T>(aggregates.count * width, width);
    BlockCsr<T> p =
        smoothed_prolongator(grid, blocks, smoothing, aggregates, partition, long_rows.hub, near_null.block());

    // The product by blocks gives each of its threads a whole row of the graph, which must not be a hub's.
    constexpr double longest_row = 256;
    const bool by_blocks =
        workers.reduce(blocks.graph.nodes(), FindLongestRow{blocks.graph.csr.view().offsets}) <= longest_row;
    const bool whole_ghosts = workers.ranks().all(std::ssize(grid.halo().ghost_columns) ==
                                                  Index{blocks.graph.csr.local.ghost_count} * blocks.size);
    amg::KnownProduct<T> product;
    if (by_blocks) product = galerkin_product(blocks, p, workers.own(partition), set_up.hermitian, whole_ghosts);
    blocks.values = {};
    amg::Interpolation<T> interpolation{
        .p = DistributedCsr<T>::from_global_columns(
            workers, grid.a.row_partition, workers.partition(aggregates.count * width), std::move(p).to_csr(workers)),
        .block_size = width,
        .near_null = std::move(near_null)};
    return by_blocks ? amg::coarsen_to(set_up, grid, std::move(interpolation), std::move(product))
                     : amg::coarsen_by(set_up, grid, std::move(interpolation));
}

#define INSTANTIATE(T)                                                                                  \
    template std::optional<amg::Coarsening<T>> coarsen_nodes(amg::SetUp&, amg::Grid<T>&, NodeBlocks<T>, \
                                                             const amg::Smoothing<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::solid
