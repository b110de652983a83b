#include "linalg/distributed/distributed_csr.hpp"

#include <numeric>

#include "core/errors.hpp"
#include "linalg/csr/csr_algebra.hpp"
#include "linalg/distributed/kernels.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "linalg/numbering_kernels.hpp"

namespace krylith {
namespace {

void require_narrow(Index global) {
    if (global <= std::numeric_limits<LocalIndex>::max()) return;
    throw MachineError(fmt::format("this preconditioner takes up to 2^31 - 1 rows, and would need {}", global), true);
}

template <class T>
LocalCsr<T> product_of_rows(const DistributedCsr<T>& a, const LocalCsr<T>& with_ghosts, Index columns) {
    LocalCsr<T> made;
    a.workers.ranks().agree(
        [&] { made = multiply(a.workers.device(), a.view(), a.rows().count, with_ghosts, columns); });
    return made;
}

/// This rank's rows of a b, with global columns.
template <class T>
LocalCsr<T> product_of_rows(const DistributedCsr<T>& a, const DistributedCsr<T>& b) {
    const Index columns = b.columns.range.global;
    if (a.workers.ranks().size() == 1) return product_of_rows(a, b.local, columns);
    return product_of_rows(a, with_ghost_rows(a.workers.context(), b.copy().with_global_columns(), a.columns.halo),
                           columns);
}

/// The plan that sends each ghost back to its owner.
HaloPlan reversed(HaloPlan plan, Index owned) {
    std::swap(plan.send_counts, plan.receive_counts);
    plan.send_rows.resize(plan.ghost_columns.size());
    std::iota(plan.send_rows.begin(), plan.send_rows.end(), static_cast<LocalIndex>(owned));
    return plan;
}

}  // namespace

template <class T>
DistributedCsr<T> DistributedCsr<T>::of(const SparseMatrix<T>& a) {
    DistributedCsr made{Workers(a.context()), a.distribution().partition, a.distribution(), {}};
    a.context().ranks().agree([&] { made.local = a.local().to_csr(); });
    return made;
}

template <class T>
DistributedCsr<T> DistributedCsr<T>::from_global_columns(const Workers& workers, RowPartition rows,
                                                         const RowPartition& columns, LocalCsr<T> csr) {
    const RowRange own = workers.own(columns);
    require_narrow(own.global);
    Localised<T> local;
    workers.ranks().agree([&] { local = with_local_columns(workers.device(), std::move(csr), own); });
    HaloPlan halo(workers.ranks(), columns, std::move(local.ghost_columns));
    return {workers, std::move(rows), {columns, std::move(halo), own}, std::move(local.csr)};
}

template <class T>
DistributedCsr<T> DistributedCsr<T>::copy() const {
    DistributedCsr made{workers, row_partition, columns, {}};
    Device& device = workers.device();
    workers.ranks().agree([&] {
        made.local = {{device, local.offsets.size()},
                      {device, local.columns.size()},
                      {device, local.values.size()},
                      local.owned_columns,
                      local.ghost_count};
    });
    made.local.offsets.copy_from(local.offsets.data());
    made.local.columns.copy_from(local.columns.data());
    made.local.values.copy_from(local.values.data());
    return made;
}

template <class T>
LocalCsr<T> DistributedCsr<T>::with_global_columns() && {
    if (workers.ranks().size() == 1) return std::move(local);
    const Buffer<LocalIndex> numbers = column_numbers();
    workers.device().run(local.columns.size(), distributed::LookUpColumns{numbers.data(), local.columns.data()});
    return std::move(local);
}

template <class T>
std::unique_ptr<SparseMatrix<T>> DistributedCsr<T>::to_matrix() const {
    std::unique_ptr<SparseMatrix<T>> matrix;
    workers.ranks().agree([&] { matrix = SparseMatrix<T>::from_local(workers.context(), columns, local); });
    return matrix;
}

template <class T>
Buffer<LocalIndex> DistributedCsr<T>::column_numbers() const {
    require_narrow(columns.range.global);
    const std::vector<LocalIndex> ghosts(columns.halo.ghost_columns.begin(), columns.halo.ghost_columns.end());
    const Index owned = columns.range.count;
    Buffer<LocalIndex> numbers = workers.allocate<LocalIndex>(owned + std::ssize(ghosts));
    workers.device().run(owned, distributed::CountFrom{columns.range.first, numbers.data()});
    workers.device().upload(numbers.data() + owned, ghosts.data(), ghosts.size() * sizeof(LocalIndex));
    return numbers;
}

template <class T>
Buffer<T> DistributedCsr<T>::diagonal() const {
    Buffer<T> entries = workers.allocate<T>(rows().count);
    workers.device().run(entries.size(), distributed::FindDiagonal<T>{view(), entries.data()});
    return entries;
}

template <class T>
DistributedCsr<T> product(const DistributedCsr<T>& a, const DistributedCsr<T>& b) {
    return DistributedCsr<T>::from_global_columns(a.workers, a.row_partition, b.columns.partition,
                                                  product_of_rows(a, b));
}

template <class T>
DistributedCsr<T> product(const DistributedCsr<T>& r, const DistributedCsr<T>& a, const DistributedCsr<T>& p) {
    LocalCsr<T> rows = with_ghost_rows(a.workers.context(), product_of_rows(a, p), r.columns.halo);
    rows = product_of_rows(r, rows, p.columns.range.global);
    return DistributedCsr<T>::from_global_columns(a.workers, r.row_partition, p.columns.partition, std::move(rows));
}

// Each rank transposes its rows. Those of its ghosts are pieces of other ranks' rows, and are sent there.
template <class T>
DistributedCsr<T> transposed(const DistributedCsr<T>& a, bool conjugates) {
    const Workers& workers = a.workers;
    Device& device = workers.device();
    const RowRange rows = a.rows();
    require_narrow(rows.global);
    const HaloPlan& halo = a.columns.halo;
    const Index owned = a.columns.range.count;
    const Index columns = owned + std::ssize(halo.ghost_columns);
    LocalCsr<T> pieces;
    workers.ranks().agree([&] { pieces = transpose(device, a.local, 0, columns, conjugates); });
    if (workers.ranks().size() > 1) {
        Buffer<LocalIndex> numbers = workers.allocate<LocalIndex>(rows.count);
        device.run(rows.count, distributed::CountFrom{rows.first, numbers.data()});
        device.run(pieces.columns.size(), distributed::LookUpColumns{numbers.data(), pieces.columns.data()});
        pieces = with_ghost_rows(workers.context(), std::move(pieces), reversed(halo, owned));
        workers.ranks().agree([&] { numbers = Buffer<LocalIndex>(device, halo.send_rows); });
        const LocalCsr<T> homes =
            emit_rows<T>(workers, pieces.rows(), distributed::JoinPieces<T>{owned, numbers.data(), columns});
        workers.ranks().agree([&] {
            pieces = multiply(device, transpose(device, homes, 0, owned, false).view(), owned, pieces, rows.global);
        });
    }
    return DistributedCsr<T>::from_global_columns(workers, a.columns.partition, a.row_partition, std::move(pieces));
}

template <class T>
DistributedCsr<T> sum(double alpha, const DistributedCsr<T>& a, double beta, const DistributedCsr<T>& b) {
    const Workers& workers = a.workers;
    const Index rows = a.rows().count;
    const Buffer<LocalIndex> of_a = a.column_numbers();
    const Buffer<LocalIndex> of_b = b.column_numbers();
    LocalCsr<T> both =
        emit_rows<T>(workers, 2 * rows, distributed::StackRows<T>{a.view(), of_a.data(), rows, b.view(), of_b.data()});
    const LocalCsr<T> weights = emit_rows<T>(workers, rows, distributed::TwoIdentities<T>{rows, alpha, beta});
    workers.ranks().agree(
        [&] { both = multiply(workers.device(), weights.view(), rows, both, a.columns.range.global); });
    return DistributedCsr<T>::from_global_columns(workers, a.row_partition, a.columns.partition, std::move(both));
}

template <class T, class X>
void scale_rows(DistributedCsr<T>& a, const X* factors) {
    const RowLanes lanes(a.workers.device());
    a.workers.device().run(a.rows().count * lanes.count(),
                           distributed::ScaleEntries<T, X>{lanes, a.view(), factors, false});
}

template <class T, class X>
void scale_columns(DistributedCsr<T>& a, const X* factors) {
    const Buffer<X> all = a.exchange().extended(factors);
    const RowLanes lanes(a.workers.device());
    a.workers.device().run(a.rows().count * lanes.count(),
                           distributed::ScaleEntries<T, X>{lanes, a.view(), all.data(), true});
}

template <class T>
DistributedCsr<T> thinned(const DistributedCsr<T>& a, double fraction, bool square, bool keeps_sums) {
    return make_rows_like<T>(a, distributed::ThinRows<T>{a.view(), fraction, square, keeps_sums});
}

Selection Selection::of(const Workers& workers, Buffer<Index> marks) {
    const Index rows = marks.size() - 1;
    Index count = 0;
    workers.ranks().agree([&] { count = workers.device().scan(marks.data(), rows); });
    Selection made{workers.partition(count), workers.allocate<LocalIndex>(count), workers.allocate<LocalIndex>(rows)};
    require_narrow(made.partition.global_rows());
    workers.device().run(rows, NumberMembers<LocalIndex>{marks.data(), workers.own(made.partition).first,
                                                         made.members.data(), made.numbers.data()});
    return made;
}

template <class T>
DistributedCsr<T> block_of(const DistributedCsr<T>& a, const Selection& rows, const Selection& columns) {
    const Buffer<LocalIndex> numbers = a.exchange().extended(columns.numbers.data());
    return make_rows<T>(a.workers, rows.partition, columns.partition,
                        distributed::BlockRows<T>{a.view(), rows.members.data(), numbers.data()});
}

#define INSTANTIATE(T)                                                                                                \
    template struct DistributedCsr<T>;                                                                                \
    template DistributedCsr<T> product(const DistributedCsr<T>&, const DistributedCsr<T>&);                           \
    template DistributedCsr<T> product(const DistributedCsr<T>&, const DistributedCsr<T>&, const DistributedCsr<T>&); \
    template DistributedCsr<T> transposed(const DistributedCsr<T>&, bool);                                            \
    template DistributedCsr<T> sum(double, const DistributedCsr<T>&, double, const DistributedCsr<T>&);               \
    template void scale_rows(DistributedCsr<T>&, const T*);                                                           \
    template void scale_columns(DistributedCsr<T>&, const T*);                                                        \
    template DistributedCsr<T> thinned(const DistributedCsr<T>&, double, bool, bool);                                 \
    template DistributedCsr<T> block_of(const DistributedCsr<T>&, const Selection&, const Selection&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
template void scale_rows(DistributedCsr<ComplexDouble>&, const double*);
template void scale_columns(DistributedCsr<ComplexDouble>&, const double*);

}  // namespace krylith
