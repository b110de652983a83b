#include "linalg/csr/csr_algebra.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "precond/solid/nodes.hpp"
#include "precond/solid/uneven_nodes_kernels.hpp"

namespace krylith::solid {
namespace {

/// The matrix of Links.
DistributedCsr<double> link_rows(const Workers& workers, const RowPartition& rows, const LocalIndex* numbers) {
    const Index limit = rows.global_rows();
    return product(make_rows<double>(workers, rows, rows, AdjacentNumbers{numbers, limit}),
                   transposed(make_rows<double>(workers, rows, rows, NumberedRows{numbers, 0, limit})));
}

template <class T>
void measure_likeness(const DistributedCsr<T>& a, const DistributedCsr<double>& links, double* likeness) {
    LocalCsr<T> with_ghosts;
    const bool alone = a.workers.ranks().size() == 1;
    if (!alone) with_ghosts = with_ghost_rows(a.workers.context(), a.copy().with_global_columns(), links.columns.halo);
    const CsrView<T> rows = alone ? a.view() : with_ghosts.view();
    a.workers.device().run(a.rows().count, MeasureLikeness{{links.view()}, {rows.offsets, rows.columns}, likeness});
}

/// The members' partners are columns of `linked`.
template <class T, class X>
NodeLayout with_components(const DistributedCsr<T>& a, const double* units, int size, const Member* members,
                           const DistributedCsr<X>& linked, const char* order) {
    const Workers& workers = a.workers;
    const Index rows = a.rows().count;
    NodeLayout layout{.size = size,
                      .unknowns = workers.allocate<Unknown>(rows + a.local.ghost_count),
                      .node_limit = a.rows().global,
                      .order = order};
    const auto forces = workers.allocate<Forces>(rows + linked.local.ghost_count);
    GhostExchange of_matrix = a.exchange();
    GhostExchange of_partners = linked.exchange();
    ChooseComponents choose{size, members, nullptr, layout.unknowns.data()};
    // The whole nodes tell those on a face, which tell those on an edge, and so on.
    for (int round = 0;; ++round) {
        workers.device().run(rows, choose);
        of_matrix.refresh(layout.unknowns.data());
        if (round == 5) return layout;
        workers.device().run(rows,
                             MeasureForces<T>{a.view(), size, members, layout.unknowns.data(), units, forces.data()});
        of_partners.refresh(forces.data());
        choose.forces = forces.data();
    }
}

}  // namespace

template <class T>
NodeLayout find_runs_of_rows(const DistributedCsr<T>& a, const LocalIndex* numbers, const double* units) {
    const Workers& workers = a.workers;
    Device& device = workers.device();
    const Device::Phase phase(device, "uneven nodes");
    const Index rows = a.rows().count;
    const auto all_rows = static_cast<double>(a.rows().global);
    const DistributedCsr<double> linked = link_rows(workers, a.row_partition, numbers);
    const Links links{linked.view()};
    GhostExchange exchange = linked.exchange();
    const Index with_ghosts = rows + linked.local.ghost_count;

    const auto likeness = workers.allocate<double>(with_ghosts);
    measure_likeness(a, linked, likeness.data());
    exchange.refresh(likeness.data());
    auto places = workers.allocate<LocalIndex>(with_ghosts);
    FindFirstRows find_first{links, likeness.data(), 0, places.data()};
    find_first.least = 0.7 * workers.reduce(rows, find_first).within / all_rows;
    if (workers.reduce(rows, find_first).later_rows < 0.3 * all_rows) return {};
    exchange.refresh(places.data());
    const int size = workers.reduce(rows, CountThirdRows{links, places.data()}) > 0.15 * all_rows ? 3 : 2;

    // Eight nodes in the corner of a quadratic brick have the same neighbours.
    auto spare = workers.allocate<LocalIndex>(with_ghosts);
    for (int left = 8 * size; left > 0; --left) {
        exchange.refresh(places.data());
        device.run(rows, CountOn{links, size, left == 1, places.data(), spare.data()});
        std::swap(places, spare);
    }
    exchange.refresh(places.data());
    const auto lengths = workers.allocate<LocalIndex>(rows);
    device.run(rows, MeasureNodes{links, places.data(), nullptr, spare.data()});
    exchange.refresh(spare.data());
    device.run(rows, MeasureNodes{links, places.data(), spare.data(), lengths.data()});

    const auto members = workers.allocate<Member>(rows);
    device.run(rows, MembersFromRuns{links, numbers, places.data(), lengths.data(), members.data()});
    return with_components(a, units, size, members.data(), linked, "node by node, with some removed");
}

template <class T>
NodeLayout find_twin_rows(const DistributedCsr<T>& a, const LocalIndex* numbers, const double* units) {
    const Workers& workers = a.workers;
    const Device::Phase phase(workers.device(), "twin rows");
    const Index rows = a.rows().count;
    const CsrView<T> view = a.view();
    const auto signatures = workers.allocate<std::uint64_t>(rows + a.local.ghost_count);
    workers.device().run(rows, SignRows{view.offsets, view.columns, numbers, signatures.data()});
    a.exchange().refresh(signatures.data());
    const auto members = workers.allocate<Member>(rows);
    for (const int size : {3, 2}) {
        const auto found = workers.reduce(
            rows, MembersFromTwins{view.offsets, view.columns, numbers, signatures.data(), size, members.data()});
        if (found.of_length[size] > 0.5 * static_cast<double>(a.rows().global))
            return with_components(a, units, size, members.data(), a, "in no regular order");
    }
    return {};
}

#define INSTANTIATE(T)                                                                                 \
    template NodeLayout find_runs_of_rows(const DistributedCsr<T>&, const LocalIndex*, const double*); \
    template NodeLayout find_twin_rows(const DistributedCsr<T>&, const LocalIndex*, const double*);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::solid
