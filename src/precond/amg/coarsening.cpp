#include "precond/amg/coarsening.hpp"

#include <limits>
#include <numeric>

#include "core/errors.hpp"
#include "linalg/csr_algebra.hpp"
#include "linalg/halo.hpp"
#include "precond/amg/aggregation.hpp"
#include "precond/amg/coarsening_kernels.hpp"

namespace krylith::amg {
namespace {

/// With fewer rows a rank spends longer on messages than on arithmetic.
constexpr Index least_rows_for_a_rank = 4096;

/// Both are over each row's Gershgorin bound, which is above the spectral radius, and so they are larger than
/// the textbook's 4/3.
constexpr double sweep_damping = 1.75;
constexpr double prolongator_damping = 1.7;

RowRange range_of(const RowPartition& partition, int rank) {
    return {partition.first(rank), partition.count(rank), partition.global_rows()};
}

/// The first rank of each group of `stride` takes the rows of all.
RowPartition gathered(const RowPartition& spread, int stride) {
    std::vector<Index> starts;
    for (int rank = 0; rank <= spread.ranks(); ++rank) {
        starts.push_back(spread.first(std::min(ceil_divide(rank, stride) * stride, spread.ranks())));
    }
    return RowPartition(std::move(starts));
}

/// Collective. Carries out a gathering plan on one vector.
template <class S>
void gather(const Context& context, const HaloPlan& plan, const S* own, Index own_count, S* all, Index count) {
    Halo<S> halo(context, plan);
    halo.start(own);
    const S* arrived = halo.finish();
    if (count == 0) return;
    context.device().copy(all, own, own_count * sizeof(S));
    context.device().copy(all + own_count, arrived, (count - own_count) * sizeof(S));
}

/// Piecewise near-null vectors, with global columns. Also gives their coarse form, if there are any.
template <class T>
LocalCsr<T> tentative_prolongator(Device& device, const Grid<T>& grid, Nodes nodes, const Aggregates& aggregates,
                                  int width, RowRange columns, Vectors<T>& coarse_near_null) {
    const Block<T> near_null = grid.near_null.block();
    Buffer<Index> lengths(device, nodes.rows + 1);
    TentativeRows<T> rows{nodes, aggregates.of_node.data(), near_null, width, columns.first, lengths.data(), {}};
    device.run(nodes.rows, rows);
    const Index entries = device.scan(lengths.data(), nodes.rows);
    LocalCsr<T> tentative{std::move(lengths), {device, entries}, {device, entries}};
    rows.tentative = tentative.view();
    device.run(nodes.rows, rows);
    if (near_null.columns > 0) {
        const LocalCsr<T> members = transpose(device, tentative, columns.first, columns.count, false);
        coarse_near_null = Vectors<T>(device, columns.count, width);
        device.run(aggregates.count,
                   OrthonormaliseAggregates<T>{members.view(), tentative.view(), coarse_near_null.block()});
    }
    return tentative;
}

template <class T>
LocalCsr<T> smoothed(Device& device, const Grid<T>& grid, const T* weights, const LocalCsr<T>& tentative,
                     Index columns) {
    // Lumping keeps constants only, and a system's unknowns must not be lumped with one another.
    const bool filters = grid.block_size == 1 && grid.near_null.block().columns == 0;
    const double omega = prolongator_damping / sweep_damping;
    const Buffer<T> values(device, grid.a.values.size());
    const RowLanes lanes(device);
    device.run(grid.a.rows() * lanes.count(),
               ProlongatorSmoother<T>{lanes, grid.a.view(), weights, omega, filters, values.data()});
    return multiply<T>(device, {grid.a.offsets.data(), grid.a.columns.data(), values.data()}, grid.a.rows(), tentative,
                       columns);
}

}  // namespace

template <class T>
Buffer<T> sweep_weights(Device& device, const Grid<T>& grid) {
    Buffer<T> weights(device, grid.a.rows());
    device.run(weights.size(), SweepWeights<T>{grid.a.view(), grid.noise_floor.data(), sweep_damping, weights.data()});
    return weights;
}

template <class T>
std::optional<Coarsening<T>> coarsen(const Context& context, Grid<T>& grid, const T* weights, bool hermitian) {
    Device& device = context.device();
    const Communicator& ranks = context.ranks();
    const RowRange fine = grid.distribution.range;
    const HaloPlan& halo = grid.distribution.halo;
    const Nodes nodes{grid.block_size, static_cast<int>(fine.first % grid.block_size), fine.count};
    const Aggregates aggregates = aggregate(device, grid.a, nodes);
    const int vectors = grid.near_null.block().columns;
    const int width = vectors > 0 ? vectors : grid.block_size;

    const RowPartition spread = RowPartition::from_counts(ranks, aggregates.count * width);
    const RowRange own = range_of(spread, ranks.rank());
    int stride = grid.rank_stride;
    while (stride < ranks.size() && own.global < least_rows_for_a_rank * ceil_divide(ranks.size(), stride)) stride *= 2;
    if (own.global == 0 || (10 * own.global > 9 * fine.global && stride == grid.rank_stride)) return {};
    if (own.global > std::numeric_limits<LocalIndex>::max()) {
        refuse("multigrid's second level would have {} rows, and the limit is 2^31 - 1; use another --precond",
               own.global);
    }

    // P = (I - ω W A) T,  R = Pᴴ,  and R A P. Each right factor first gets the rows of the ghosts.
    const Device::Phase phase(device, "galerkin");
    Vectors<T> near_null;
    LocalCsr<T> p = tentative_prolongator(device, grid, nodes, aggregates, width, own, near_null);
    p = smoothed(device, grid, weights, with_ghost_rows(context, std::move(p), halo), own.global);
    p = with_ghost_rows(context, std::move(p), halo);
    LocalCsr<T> product = with_ghost_rows(context, multiply(device, grid.a.view(), fine.count, p, own.global), halo);
    grid.a = {};
    LocalCsr<T> restriction = transpose(device, p, own.first, own.count, hermitian);
    restriction.owned_columns = static_cast<LocalIndex>(fine.count);
    restriction.ghost_count = static_cast<LocalIndex>(halo.ghost_columns.size());
    product = multiply(device, restriction.view(), own.count, product, own.global);

    const RowPartition partition = gathered(spread, stride);
    const RowRange range = range_of(partition, ranks.rank());
    std::vector<Index> arriving(std::max<Index>(0, range.count - own.count));
    std::iota(arriving.begin(), arriving.end(), own.first + own.count);
    HaloPlan gathering(ranks, spread, std::move(arriving));
    product = with_ghost_rows(context, std::move(product), gathering);
    Localised<T> coarse = with_local_columns(device, product, range.count, range);
    product = {};
    Localised<T> prolongation = with_local_columns(device, p, fine.count, range);

    Grid<T> next{{partition, HaloPlan(ranks, partition, std::move(coarse.ghost_columns)), range},
                 std::move(coarse.csr),
                 width,
                 {device, range.count, vectors},
                 {device, range.count},
                 stride};
    for (int j = 0; j < vectors; ++j) {
        gather(context, gathering, near_null.column(j), own.count, next.near_null.column(j), range.count);
    }
    const Buffer<double> floor(device, own.count);
    device.run(own.count,
               NoiseFloor<T>{restriction.view(), fine.count, weights, grid.noise_floor.data(), floor.data()});
    gather(context, gathering, floor.data(), own.count, next.noise_floor.data(), range.count);
    return Coarsening<T>{std::move(restriction), std::move(gathering), std::move(prolongation.csr),
                         HaloPlan(ranks, partition, std::move(prolongation.ghost_columns)), std::move(next)};
}

#define INSTANTIATE(T)                                         \
    template Buffer<T> sweep_weights(Device&, const Grid<T>&); \
    template std::optional<Coarsening<T>> coarsen(const Context&, Grid<T>&, const T*, bool);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::amg
