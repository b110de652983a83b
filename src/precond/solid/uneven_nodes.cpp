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

}  // namespace

template <class T>
NodeLayout find_uneven_nodes(const DistributedCsr<T>& a, const LocalIndex* numbers, const double* units) {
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
    const double mean_length = all_rows / workers.reduce(rows, find_first).first_rows;
    if (!(mean_length > 1.6 && mean_length < 6)) return {};
    const int size = mean_length < 2.45 ? 2 : 3;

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

    NodeLayout layout{.size = size,
                      .unknowns = workers.allocate<Unknown>(rows + a.local.ghost_count),
                      .node_limit = a.rows().global,
                      .order = "node by node, with some removed"};
    const auto forces = workers.allocate<Forces>(with_ghosts);
    GhostExchange of_matrix = a.exchange();
    ChooseComponents choose{links, size, numbers, places.data(), lengths.data(), nullptr, layout.unknowns.data()};
    // The whole nodes tell those on a face, which tell those on an edge, and so on.
    for (int round = 0;; ++round) {
        device.run(rows, choose);
        of_matrix.refresh(layout.unknowns.data());
        if (round == 5) return layout;
        device.run(rows,
                   MeasureForces<T>{a.view(), size, lengths.data(), layout.unknowns.data(), units, forces.data()});
        exchange.refresh(forces.data());
        choose.forces = forces.data();
    }
}

#define INSTANTIATE(T) \
    template NodeLayout find_uneven_nodes(const DistributedCsr<T>&, const LocalIndex*, const double*);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::solid
