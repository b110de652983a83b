#include "precond/direct/whole_matrix.hpp"

#include <numeric>

#include "linalg/csr/csr_algebra.hpp"
#include "precond/direct/whole_matrix_kernels.hpp"

namespace krylith {

template <Scalar T>
LocalCsr<T> gather_on_first_rank(const SparseMatrix<T>& a) {
    const Context& context = a.context();
    const Communicator& ranks = context.ranks();
    Device& device = context.device();
    const RowRange range = a.range();
    const Index rows = ranks.rank() == 0 ? range.global : 0;
    LocalCsr<T> csr;
    std::vector<Index> of_others;
    ranks.agree([&] {
        csr = a.local().to_csr();
        const Buffer<Index> ghosts(device, a.distribution().halo.ghost_columns);
        device.run(csr.columns.size(), GloballyNumber{range.first, range.count, ghosts.data(), csr.columns.data()});
        of_others.resize(ranks.rank() == 0 ? rows - range.count : 0);
        std::iota(of_others.begin(), of_others.end(), range.count);
    });
    csr = with_ghost_rows(context, std::move(csr), HaloPlan(ranks, a.distribution().partition, std::move(of_others)));
    ranks.agree([&] {
        csr = rows > 0 ? with_local_columns(device, std::move(csr), {0, rows, rows}).csr
                       : upload_whole(device, HostCsr<T>());
    });
    return csr;
}

template <Scalar T>
LocalCsr<T> upload_whole(Device& device, const HostCsr<T>& a) {
    LocalCsr<T> csr{{device, a.offsets}, {device, a.columns}, {device, a.values}, a.rows()};
    if (a.rows() == 0) return csr;
    return with_local_columns(device, std::move(csr), {0, a.rows(), a.rows()}).csr;
}

template <Scalar T>
LocalCsr<T> padded(Device& device, const LocalCsr<T>& a, const LocalCsr<T>* pattern) {
    const CsrView<T> other = pattern != nullptr ? pattern->view() : CsrView<T>{};
    Buffer<Index> offsets(device, a.rows() + 1);
    device.run(a.rows(), PadRows<T>{a.view(), other, offsets.data(), {}});
    const Index entries = device.scan(offsets.data(), a.rows());
    LocalCsr<T> result{std::move(offsets), {device, entries}, {device, entries}, a.owned_columns};
    device.run(a.rows(), PadRows<T>{a.view(), other, nullptr, result.view()});
    return result;
}

#define INSTANTIATE(T)                                                 \
    template LocalCsr<T> gather_on_first_rank(const SparseMatrix<T>&); \
    template LocalCsr<T> upload_whole(Device&, const HostCsr<T>&);     \
    template LocalCsr<T> padded(Device&, const LocalCsr<T>&, const LocalCsr<T>*);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
