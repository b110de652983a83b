#include "linalg/sparse/submatrix.hpp"

#include "linalg/numbering_kernels.hpp"
#include "linalg/sparse/row_norms.hpp"
#include "linalg/sparse/submatrix_kernels.hpp"

namespace krylith {
namespace {

/// The kernel that copies a block, with its offsets and room for its values.
template <Scalar T>
submatrix::CopyEntries<T> lay_out(const SparseMatrix<T>& a, const IndexSet& rows, const IndexSet& columns,
                                  Buffer<Index>& offsets, Buffer<T>& values) {
    Device& device = a.context().device();
    offsets = Buffer<Index>(device, rows.range.count + 1);
    submatrix::CopyEntries<T> copy{a.local().pattern().stored_rows(), a.local().values(), rows.rows.data(),
                                   columns.numbers.data(), offsets.data()};
    device.run(rows.range.count, copy);
    values = Buffer<T>(device, device.scan(offsets.data(), rows.range.count));
    copy.copied = values.data();
    return copy;
}

}  // namespace

template <Scalar T>
IndexSet IndexSet::of(const SparseMatrix<T>& a, const T* labels, int lowest, int highest) {
    const Context& context = a.context();
    Device& device = context.device();
    IndexSet set;
    Buffer<Index> before;
    context.ranks().agree([&] {
        before = Buffer<Index>(device, a.rows() + 1);
        device.run(a.rows(), submatrix::MarkMembers<T>{labels, lowest, highest, before.data()});
        set.rows = Buffer<LocalIndex>(device, device.scan(before.data(), a.rows()));
    });
    set.range = {context.ranks().sum_before(set.rows.size()), set.rows.size(), context.ranks().sum(set.rows.size())};
    const Buffer<double> own = number_for_each_row(context, a.rows());
    device.run(a.rows(), NumberMembers<double>{before.data(), set.range.first, set.rows.data(), own.data()});
    set.numbers = with_ghosts(context, a.distribution().halo, own.data(), a.rows());
    return set;
}

template <Scalar T>
std::unique_ptr<SparseMatrix<T>> principal_submatrix(const SparseMatrix<T>& a, const IndexSet& set) {
    DeviceCsr<T> csr;
    a.context().ranks().agree([&] {
        auto copy = lay_out(a, set, set, csr.offsets, csr.values);
        csr.columns = Buffer<Index>(a.context().device(), csr.values.size());
        copy.member_columns = csr.columns.data();
        if (csr.values.size() > 0) a.context().device().run(set.range.count, copy);
    });
    return SparseMatrix<T>::build(a.context(), std::move(csr));
}

template <Scalar T>
std::unique_ptr<Operator<T>> submatrix_of(const SparseMatrix<T>& a, const IndexSet& rows, const IndexSet& columns) {
    Device& device = a.context().device();
    std::unique_ptr<Operator<T>> block;
    a.context().ranks().agree([&] {
        LocalCsr<T> csr{{}, {}, {}, a.local().pattern().owned_columns, a.local().pattern().ghost_count};
        auto copy = lay_out(a, rows, columns, csr.offsets, csr.values);
        csr.columns = Buffer<LocalIndex>(device, csr.values.size());
        copy.local_columns = csr.columns.data();
        if (csr.values.size() > 0) device.run(rows.range.count, copy);
        block = rectangular_matrix(a.context(), rows.range, a.distribution(), csr);
    });
    return block;
}

#define INSTANTIATE(T)                                                                                      \
    template IndexSet IndexSet::of(const SparseMatrix<T>&, const T*, int, int);                             \
    template std::unique_ptr<SparseMatrix<T>> principal_submatrix(const SparseMatrix<T>&, const IndexSet&); \
    template std::unique_ptr<Operator<T>> submatrix_of(const SparseMatrix<T>&, const IndexSet&, const IndexSet&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
