#pragma once

// Matrices from the functors of emit_kernels.hpp. All is collective.

#include "linalg/distributed/distributed_csr.hpp"
#include "linalg/distributed/emit_kernels.hpp"

namespace krylith {

/// The entries just as they are emitted.
template <class T, class Rows>
LocalCsr<T> emit_rows(const Workers& workers, Index count, const Rows& rows) {
    Device& device = workers.device();
    LocalCsr<T> csr;
    workers.ranks().agree([&] {
        Buffer<Index> offsets(device, count + 1);
        EmitRows<T, Rows> kernel{rows, offsets.data()};
        device.run(count, kernel);
        const Index entries = device.scan(offsets.data(), count);
        csr = {std::move(offsets), {device, entries}, {device, entries}};
        kernel.made = csr.view();
        if (entries > 0) device.run(count, kernel);
    });
    return csr;
}

/// The functor gets local rows, and emits global columns in any order. Repeats are summed.
template <class T, class Rows>
DistributedCsr<T> make_rows(const Workers& workers, const RowPartition& row_partition, const RowPartition& columns,
                            const Rows& rows) {
    return DistributedCsr<T>::from_global_columns(workers, row_partition, columns,
                                                  emit_rows<T>(workers, workers.own(row_partition).count, rows));
}

/// Cheaper, for a matrix that is spread as `like` is and shares its ghosts. The functor emits rising local columns.
template <class T, class Other, class Rows>
DistributedCsr<T> make_rows_like(const DistributedCsr<Other>& like, const Rows& rows) {
    LocalCsr<T> csr = emit_rows<T>(like.workers, like.rows().count, rows);
    csr.owned_columns = like.local.owned_columns;
    csr.ghost_count = like.local.ghost_count;
    return {like.workers, like.row_partition, like.columns, std::move(csr)};
}

}  // namespace krylith
