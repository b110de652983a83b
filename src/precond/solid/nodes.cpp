#include "precond/solid/nodes.hpp"

#include "linalg/csr/block_size.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "precond/solid/evidence.hpp"
#include "precond/solid/nodes_kernels.hpp"

namespace krylith::solid {
namespace {

constexpr Index samples = 2048;

/// The place of each local column in the user's order.
template <class T>
Buffer<LocalIndex> given_numbers(const DistributedCsr<T>& a, const LocalIndex* given_rows) {
    const Workers& workers = a.workers;
    if (!workers.ranks().any(given_rows != nullptr)) return a.column_numbers();
    const RowRange rows = a.rows();
    const auto limit = static_cast<Index>(workers.reduce(rows.count, FindLargestNumber{given_rows})) + 1;
    if (limit == rows.global) return a.exchange().extended(given_rows);

    const DistributedCsr<double> to_given =
        make_rows<double>(workers, a.row_partition, RowPartition::even(limit, workers.ranks().size()),
                          NumberedRows{given_rows, 0, limit});
    const DistributedCsr<double> back = transposed(to_given);
    auto marks = workers.allocate<Index>(back.rows().count + 1);
    workers.device().run(back.rows().count, MarkFilledRows{back.view().offsets, marks.data()});
    const Buffer<LocalIndex> places =
        to_given.exchange().extended(Selection::of(workers, std::move(marks)).numbers.data());
    const auto own = workers.allocate<LocalIndex>(rows.count);
    workers.device().run(rows.count, TakeByColumn<LocalIndex>{to_given.view().offsets, to_given.view().columns,
                                                              places.data(), own.data()});
    return a.exchange().extended(own.data());
}

template <class T>
NodeLayout regular_layout(const DistributedCsr<T>& a, RegularOrder order, const Buffer<LocalIndex>& numbers) {
    NodeLayout layout{.size = order.size,
                      .unknowns = a.workers.template allocate<Unknown>(numbers.size()),
                      .node_limit = order.nodes,
                      .order = order.by_components ? "component by component" : "node by node"};
    a.workers.device().run(numbers.size(), ApplyOrder{order, numbers.data(), layout.unknowns.data()});
    return layout;
}

template <class T>
NodeLayout in_blocks(const DistributedCsr<T>& a, int size, const Buffer<LocalIndex>& numbers) {
    const Index rows = a.rows().global;
    if (size < 2 || size > widest || rows % size != 0) return {};
    return regular_layout(a, {size, false, static_cast<LocalIndex>(rows / size)}, numbers);
}

template <class T>
NodeLayout layout_of_mesh(const DistributedCsr<T>& a, const MeshHints<T>& mesh) {
    NodeLayout layout{.size = mesh.unknowns_per_node,
                      .unknowns = a.workers.template allocate<Unknown>(a.rows().count + a.local.ghost_count),
                      .order = "as the coordinates say"};
    const ReadMeshUnknowns read{mesh.nodes.data(), mesh.components.data(), layout.unknowns.data()};
    layout.node_limit = static_cast<Index>(a.workers.reduce(a.rows().count, read)) + 1;
    a.exchange().refresh(layout.unknowns.data());
    return layout;
}

/// Sets whether the layout is elastic, and drops it if its components are apart. Gives the balanced rows of the sample.
template <class T>
double judge(const DistributedCsr<T>& a, NodeLayout& layout, const double* units) {
    if (layout.size == 1) return 0;
    const auto sums =
        a.workers.reduce(share_of_sample(a.rows(), samples),
                         TryUnknowns<T>{{a.view()}, a.rows().count, layout.size, layout.unknowns.data(), units});
    layout.elastic = layout.size <= 3 && mostly_balanced(sums.balanced, sums.coupled);
    if (sums.apart == sums.coupled) layout = {};
    return sums.balanced;
}

/// The ratio is above 0.25 for the finite elements of a solid, and below 0.1 for linear ones of a Laplacian.
template <class T>
bool has_couplings_of_both_signs(const DistributedCsr<T>& a) {
    const auto sums = a.workers.reduce(a.rows().count, WeighSigns<T>{a.view()});
    return sums.alike > 0.15 * sums.opposed;
}

}  // namespace

template <class T>
NodeLayout find_nodes(const DistributedCsr<T>& a, const NodeHints<T>& hints, const double* own_units) {
    const Workers& workers = a.workers;
    const Device::Phase phase(workers.device(), "nodes");
    const Buffer<double> units = a.exchange().extended(own_units);
    const auto judged = [&](NodeLayout layout) {
        judge(a, layout, units.data());
        return layout;
    };
    if (hints.mesh != nullptr && hints.mesh->unknowns_per_node > 1 && hints.mesh->unknowns_per_node <= widest)
        return judged(layout_of_mesh(a, *hints.mesh));
    if (hints.likely_scalar && !has_couplings_of_both_signs(a)) return {};
    const Buffer<LocalIndex> numbers = given_numbers(a, hints.given_rows);
    if (hints.block_size > 0) return judged(in_blocks(a, hints.block_size, numbers));

    const OrderEvidence evidence =
        try_orders(workers, CsrRows<T>{a.view()}, a.rows(), numbers.data(), units.data(), samples);
    if (evidence.apart) return {};
    NodeLayout regular = evidence.order ? regular_layout(a, *evidence.order, numbers) : NodeLayout();
    const double balanced = judge(a, regular, units.data());
    // A code that keeps fixed unknowns as rows of the identity has removed none.
    const bool keeps_fixed = regular.elastic && workers.reduce(a.rows().count, CountFixed{units.data()}) > 0;
    if (evidence.order && (evidence.certain || keeps_fixed || regular.size > 3)) return regular;

    // With unknowns removed, a regular order may still balance most rows, but with each node out of step.
    const bool by_components = evidence.order && evidence.order->by_components;
    if (!by_components) {
        NodeLayout runs = find_runs_of_rows(a, numbers.data(), units.data());
        const double balanced_in_runs = judge(a, runs, units.data());
        const CompareComponents compare{runs.unknowns.data(), regular.unknowns.data()};
        if (runs.elastic && (runs.size != regular.size || balanced_in_runs > balanced ||
                             workers.reduce(a.rows().count, compare) > 0.25 * static_cast<double>(a.rows().global))) {
            return runs;
        }
    }
    if (!evidence.order || (by_components && !evidence.whole)) {
        NodeLayout twins = judged(find_twin_rows(a, numbers.data(), units.data()));
        if (twins.elastic) return twins;
    }
    if (evidence.order) return regular;
    return judged(in_blocks(a, find_block_size(workers.context(), a.local, a.rows()), a.column_numbers()));
}

template <class T>
bool is_elastic(const DistributedCsr<T>& a, int size, const double* units) {
    NodeLayout layout = in_blocks(a, size, a.column_numbers());
    judge(a, layout, a.exchange().extended(units).data());
    return layout.elastic;
}

#define INSTANTIATE(T)                                                                            \
    template NodeLayout find_nodes(const DistributedCsr<T>&, const NodeHints<T>&, const double*); \
    template bool is_elastic(const DistributedCsr<T>&, int, const double*);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::solid
