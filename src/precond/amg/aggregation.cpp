#include "precond/amg/aggregation.hpp"

#include "linalg/csr/csr_algebra.hpp"
#include "precond/amg/aggregation_kernels.hpp"

namespace krylith::amg {
namespace {

/// The node of each ghost, numbered after this rank's own.
std::vector<LocalIndex> nodes_of_ghosts(const HaloPlan& halo, Nodes nodes) {
    std::vector<LocalIndex> numbers;
    Index last = nodes.count() - 1;
    Index previous = -1;
    for (const Index ghost : halo.ghost_columns) {
        const Index node = ghost / nodes.block_size;
        if (std::exchange(previous, node) != node) ++last;
        numbers.push_back(static_cast<LocalIndex>(last));
    }
    return numbers;
}

/// A matrix with an entry for each pair of nodes, the size of the block between them. Each node of another rank has a
/// column too: taken together they would outweigh a node's neighbours on its own rank, and leave it an aggregate by
/// itself.
template <class T>
LocalCsr<double> condense(Device& device, const LocalCsr<T>& a, const HaloPlan& halo, Nodes nodes) {
    const Index columns = a.owned_columns + a.ghost_count;
    const Index most_nodes = nodes.count() + a.ghost_count;
    const Buffer<LocalIndex> of_ghosts(device, nodes_of_ghosts(halo, nodes));
    const LocalCsr<double> to_nodes{{device, columns + 1}, {device, columns}, {device, columns}};
    device.run(columns + 1, ColumnsToNodes{nodes, of_ghosts.data(), columns, to_nodes.offsets.data(), to_nodes.view()});
    const Buffer<double> magnitudes(device, a.values.size());
    device.run(a.rows(), RelativeMagnitudes<T>{a.view(), magnitudes.data()});
    const LocalCsr<double> by_row = multiply<double>(device, {a.offsets.data(), a.columns.data(), magnitudes.data()},
                                                     a.rows(), to_nodes, most_nodes);
    const LocalCsr<double> sum_rows = transpose(device, to_nodes, 0, nodes.count(), false);
    LocalCsr<double> condensed = multiply(device, sum_rows.view(), nodes.count(), by_row, most_nodes);
    return with_local_columns(device, std::move(condensed), {0, most_nodes, most_nodes}).csr;
}

void elect_roots(Device& device, Neighbours graph, const Buffer<Key>& keys) {
    constexpr int rounds_between_looks = 4;
    const Buffer<Key> nearby(device, keys.size());
    bool first = true;
    const Cell<double> still_undecided(device);
    do {
        for (int round = 0; round < rounds_between_looks; ++round) {
            device.run(keys.size(), LookAround{graph, keys.data(), nearby.data(), first});
            device.run(keys.size(), Contest{graph, nearby.data(), keys.data(), std::exchange(first, false)},
                       still_undecided.data());
        }
    } while (still_undecided.get() > 0);
}

}  // namespace

template <class T>
Aggregates aggregate(Device& device, const SellMatrix<T>& a, LongRows long_rows) {
    const Device::Phase phase(device, "aggregate");
    const Index nodes = a.pattern().rows;
    const Buffer<Key> keys(device, nodes);
    const Buffer<LocalIndex> counts(device, nodes);
    const Buffer<LocalIndex> neighbours(device, a.pattern().value_count);
    const Neighbours graph{a.pattern().stored_rows(), counts.data(), neighbours.data()};
    device.run(nodes, FindNeighbours<T>{StoredMatrix<T>::of(a), long_rows.hub, long_rows.dense, keys.data(), graph});
    elect_roots(device, graph, keys);

    const Buffer<Index> roots_before(device, nodes + 1);
    device.run(nodes, MarkRoots{keys.data(), roots_before.data()});
    Aggregates aggregates{{device, nodes}, device.scan(roots_before.data(), nodes)};
    const Buffer<LocalIndex> within_one_step(device, nodes);
    device.run(nodes, FoundAggregates{keys.data(), roots_before.data(), aggregates.of_node.data()});
    device.run(nodes, JoinNeighbours{graph, aggregates.of_node.data(), within_one_step.data(), false});
    device.run(nodes, JoinNeighbours{graph, within_one_step.data(), aggregates.of_node.data(), true});
    return aggregates;
}

template <class T>
Aggregates aggregate(Device& device, const LocalCsr<T>& a, const HaloPlan& halo, Nodes nodes, LongRows long_rows) {
    if (nodes.block_size == 1) return aggregate(device, SellMatrix<T>(device, a), long_rows);
    return aggregate(device, SellMatrix<double>(device, condense(device, a, halo, nodes)),
                     {long_rows.hub, std::max(long_rows.hub, long_rows.dense / nodes.block_size)});
}

#define INSTANTIATE(T)                                                      \
    template Aggregates aggregate(Device&, const SellMatrix<T>&, LongRows); \
    template Aggregates aggregate(Device&, const LocalCsr<T>&, const HaloPlan&, Nodes, LongRows);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::amg
