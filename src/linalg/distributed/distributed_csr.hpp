#pragma once

// Set-up arithmetic on sparse matrices of any shape, across the ranks and on the device. Global rows and columns take
// 32 bits. All is collective, waits, and throws on every rank if one runs out of memory.

#include "linalg/distributed/workers.hpp"
#include "linalg/sparse/sparse_matrix.hpp"

namespace krylith {

template <class T>
struct DistributedCsr {
    Workers workers;
    RowPartition row_partition;
    Distribution columns;
    LocalCsr<T> local;  ///< with local columns, which rise along each row: the rank's own, then its ghosts

    /// The nonzeros as they are stored.
    static DistributedCsr of(const SparseMatrix<T>& a);
    /// From rows with global columns, in any order. Repeats are summed.
    static DistributedCsr from_global_columns(const Workers& workers, RowPartition rows, const RowPartition& columns,
                                              LocalCsr<T> csr);

    [[nodiscard]] DistributedCsr copy() const;
    /// This rank's rows, whose columns then no longer rise.
    [[nodiscard]] LocalCsr<T> with_global_columns() &&;
    /// Of a square matrix on all ranks, for the solvers that take one.
    [[nodiscard]] std::unique_ptr<SparseMatrix<T>> to_matrix() const;

    /// Not collective.
    [[nodiscard]] RowRange rows() const { return workers.own(row_partition); }
    [[nodiscard]] CsrView<T> view() const { return local.view(); }
    [[nodiscard]] Index entries() const { return workers.ranks().sum(local.values.size()); }

    /// For arrays with an item for each local column. It must not outlive the matrix, nor its being moved.
    [[nodiscard]] GhostExchange exchange() const { return {workers, columns.halo, columns.range.count}; }
    /// The global number of each local column.
    [[nodiscard]] Buffer<LocalIndex> column_numbers() const;
    /// Of a square matrix, for this rank's rows.
    [[nodiscard]] Buffer<T> diagonal() const;
};

/// a b, where the rows of b are spread as the columns of a are. Zeros of `a` make no entries. With a single one in each
/// row, `a` fetches rows of b from any ranks.
template <class T>
DistributedCsr<T> product(const DistributedCsr<T>& a, const DistributedCsr<T>& b);

/// r a p, sooner than by two products.
template <class T>
DistributedCsr<T> product(const DistributedCsr<T>& r, const DistributedCsr<T>& a, const DistributedCsr<T>& p);

/// The transpose, or the adjoint.
template <class T>
DistributedCsr<T> transposed(const DistributedCsr<T>& a, bool conjugates = false);

/// α a + β b, for matrices that are spread alike.
template <class T>
DistributedCsr<T> sum(double alpha, const DistributedCsr<T>& a, double beta, const DistributedCsr<T>& b);

/// a ← diag(rows) a diag(columns), from this rank's own factors. X is double or T.
template <class T, class X>
void scale_rows(DistributedCsr<T>& a, const X* factors);
template <class T, class X>
void scale_columns(DistributedCsr<T>& a, const X* factors);

/// Drops the entries below `fraction` of their row's largest, but never that on the diagonal of a square matrix. If
/// it `keeps_sums`, the dropped ones go to that diagonal, or else are shared among the kept in proportion to their
/// size.
template <class T>
DistributedCsr<T> thinned(const DistributedCsr<T>& a, double fraction, bool square, bool keeps_sums);

/// Some of the rows or columns. They stay on their ranks, and in their order.
struct Selection {
    /// `marks` has 1 or 0 for each of this rank's rows, and room for one more.
    static Selection of(const Workers& workers, Buffer<Index> marks);

    RowPartition partition;      ///< of the members, counted among themselves
    Buffer<LocalIndex> members;  ///< this rank's, by their local rows
    Buffer<LocalIndex> numbers;  ///< for each of this rank's rows: its place among all members, or -1
};

/// a(rows, columns)
template <class T>
DistributedCsr<T> block_of(const DistributedCsr<T>& a, const Selection& rows, const Selection& columns);

}  // namespace krylith
