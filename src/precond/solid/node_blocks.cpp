#include "precond/solid/node_blocks.hpp"

#include "linalg/distributed/make_rows.hpp"

namespace krylith::solid {

template <class T>
NodeGraph NodeGraph::of(const DistributedCsr<T>& a, int size) {
    const Workers& workers = a.workers;
    Device& device = workers.device();
    const Device::Phase phase(device, "node graph");
    const Index rows = a.rows().count;
    const Index nodes = rows / size;
    std::vector<Index> ghosts;
    std::vector<LocalIndex> of_ghosts;
    for (const Index column : a.columns.halo.ghost_columns) {
        if (ghosts.empty() || ghosts.back() != column / size) ghosts.push_back(column / size);
        of_ghosts.push_back(static_cast<LocalIndex>(nodes + std::ssize(ghosts) - 1));
    }
    auto of_columns = workers.allocate<LocalIndex>(rows + std::ssize(of_ghosts));
    device.run(rows, NumberNodes{size, of_columns.data()});
    device.upload(of_columns.data() + rows, of_ghosts.data(), of_ghosts.size() * sizeof(LocalIndex));

    LocalCsr<double> csr =
        emit_rows<double>(workers, nodes, NodeRows{a.view().offsets, a.view().columns, of_columns.data(), size});
    csr.owned_columns = static_cast<LocalIndex>(nodes);
    csr.ghost_count = static_cast<LocalIndex>(ghosts.size());
    const RowPartition partition = workers.partition(nodes);
    HaloPlan halo(workers.ranks(), partition, std::move(ghosts));
    return {{workers, partition, {partition, std::move(halo), workers.own(partition)}, std::move(csr)},
            std::move(of_columns)};
}

template <class T>
NodeBlocks<T>::NodeBlocks(const DistributedCsr<T>& a, NodeGraph its_graph, int its_size)
    : graph(std::move(its_graph)),
      size(its_size),
      rows(a.workers.template allocate<LocalIndex>(graph.entries())),
      values(a.workers.template allocate<T>(graph.entries() * size * size)) {
    Device& device = a.workers.device();
    const Device::Phase phase(device, "node blocks");
    const Buffer<LocalIndex> numbers = a.column_numbers();
    device.run(graph.nodes(), NoteRows{graph.csr.view().offsets, rows.data()});
    device.run(graph.entries() * size, GatherBlocks<T>{a.view(), graph.of_columns.data(), numbers.data(), view()});
}

template <class T>
LocalCsr<T> inverse_diagonal_blocks(const amg::Grid<T>& grid) {
    const Workers& workers = grid.workers();
    const Index rows = grid.range().count;
    const int size = grid.block_size;
    LocalCsr<T> inverse{workers.zeros<Index>(rows + 1), workers.allocate<LocalIndex>(rows * size),
                        workers.allocate<T>(rows * size), static_cast<LocalIndex>(rows), 0};
    workers.device().run(
        rows / size, InvertBlocks<T>{grid.a.view(), grid.weights.data(), size, inverse.offsets.data(), inverse.view()});
    return inverse;
}

#define INSTANTIATE(T)                                               \
    template NodeGraph NodeGraph::of(const DistributedCsr<T>&, int); \
    template struct NodeBlocks<T>;                                   \
    template LocalCsr<T> inverse_diagonal_blocks(const amg::Grid<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::solid
