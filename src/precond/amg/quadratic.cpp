#include "precond/amg/quadratic.hpp"

#include "linalg/distributed/make_rows.hpp"
#include "precond/amg/quadratic_kernels.hpp"

namespace krylith::amg {

template <class T>
std::optional<Interpolation<T>> linear_interpolation(const Grid<T>& grid, const DistributedCsr<double>& nodes,
                                                     const double* units) {
    const Workers& workers = grid.workers();
    Device& device = workers.device();
    const Device::Phase phase(device, "quadratic");
    const int size = grid.block_size;
    const Index count = nodes.rows().count;
    const Index with_ghosts = count + nodes.local.ghost_count;
    GhostExchange exchange = nodes.exchange();

    const auto marks = workers.allocate<std::uint8_t>(nodes.local.columns.size());
    const auto counts = workers.allocate<LocalIndex>(with_ghosts);
    {
        const Buffer<LocalIndex> numbers = nodes.column_numbers();
        const auto sets = workers.allocate<Neighbourhood>(with_ghosts);
        device.run(count, CollectNeighbours{nodes.view().offsets, nodes.view().columns, numbers.data(), sets.data()});
        exchange.refresh(sets.data());
        device.run(count, FindCovers{nodes.view(), sets.data(), marks.data(), counts.data()});
        exchange.refresh(counts.data());
    }
    const Covers covers{nodes.view(), marks.data(), counts.data()};
    const Buffer<double> all_units = grid.a.exchange().extended(units);
    Buffer<Index> stays = workers.allocate<Index>(count + 1);
    const auto found =
        workers.reduce(count, KeepVertices<T>{covers, grid.a.view(), size, all_units.data(), stays.data()});
    // A level that keeps more than half of the nodes costs more than it gains.
    if (found.kept == 0 || found.kept > 0.5 * found.coupled || found.middles < 0.25 * found.coupled) return {};

    const Selection kept = Selection::of(workers, std::move(stays));
    const Buffer<LocalIndex> numbers = exchange.extended(kept.numbers.data());
    const auto free = workers.allocate<LocalIndex>(with_ghosts);
    device.run(count, MarkFreeUnknowns{units, size, free.data()});
    exchange.refresh(free.data());
    const Index coarse_rows = kept.members.size() * size;
    Interpolation<T> made{.p = make_rows<T>(workers, grid.a.row_partition, workers.partition(coarse_rows),
                                            LinearRows<T>{covers, size, numbers.data(), free.data(), units}),
                          .block_size = size,
                          .near_null = workers.vectors<T>(coarse_rows, grid.near_null.block().columns)};
    device.run(coarse_rows,
               TakeVertexValues<T>{kept.members.data(), size, units, grid.near_null.block(), made.near_null.block()});
    return made;
}

#define INSTANTIATE(T)                                                                                           \
    template std::optional<Interpolation<T>> linear_interpolation(const Grid<T>&, const DistributedCsr<double>&, \
                                                                  const double*);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::amg
