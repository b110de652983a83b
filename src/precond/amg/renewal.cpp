#include "precond/amg/renewal.hpp"

#include <numeric>

#include "linalg/csr/csr_algebra.hpp"
#include "linalg/distributed/kernels.hpp"
#include "linalg/sell/numeric_product.hpp"

namespace krylith::amg {
namespace {

/// Collective. The global number of each local column; nothing if this rank owns all.
Buffer<LocalIndex> global_numbers(const Workers& workers, RowRange own, const std::vector<Index>& ghost_columns) {
    Buffer<LocalIndex> numbers;
    workers.ranks().agree([&] {
        if (own.count == own.global) return;
        const std::vector<LocalIndex> ghosts(ghost_columns.begin(), ghost_columns.end());
        numbers = Buffer<LocalIndex>(workers.device(), own.count + std::ssize(ghosts));
        workers.device().run(own.count, distributed::CountFrom{own.first, numbers.data()});
        workers.device().upload(numbers.data() + own.count, ghosts.data(), ghosts.size() * sizeof(LocalIndex));
    });
    return numbers;
}

template <class T>
SellMatrix<T> identity(Device& device, Index rows) {
    std::vector<Index> offsets(rows + 1);
    std::iota(offsets.begin(), offsets.end(), 0);
    const std::vector<LocalIndex> columns(offsets.begin(), offsets.end() - 1);
    const std::vector<T> ones(rows, T{1});
    return {device, LocalCsr<T>{{device, offsets}, {device, columns}, {device, ones}, static_cast<LocalIndex>(rows)}};
}

/// Collective. P with global columns, and with the rows of the fine grid's ghosts.
template <Scalar S>
LocalCsr<Wide<S>> prolongator(Transfer<S>& transfer, const Grid<Wide<S>>& fine, const Grid<Wide<S>>& coarse) {
    const Workers& workers = fine.workers();
    const Layout& layout = transfer.layout();
    const HaloPlan& plan = layout.gathering ? layout.gathering->prolongation : coarse.halo();
    const Buffer<LocalIndex> numbers = global_numbers(workers, coarse.range(), plan.ghost_columns);
    LocalCsr<Wide<S>> rows;
    workers.ranks().agree([&] { rows = transfer.prolongation().to_csr(); });
    if (numbers.size() > 0)
        workers.device().run(rows.columns.size(), distributed::LookUpColumns{numbers.data(), rows.columns.data()});
    return with_ghost_rows(workers.context(), std::move(rows), fine.halo());
}

}  // namespace

template <Scalar S>
std::optional<Buffer<Wide<S>>> renew(Transfer<S>& transfer, const Grid<Wide<S>>& fine, const SellMatrix<Wide<S>>& a,
                                     const Grid<Wide<S>>& coarse, const SellPattern& pattern, bool hermitian) {
    using T = Wide<S>;
    const Workers& workers = fine.workers();
    const Context& context = workers.context();
    const Communicator& ranks = workers.ranks();
    Device& device = workers.device();
    const Device::Phase phase(device, fine.depth == 0 ? "first galerkin" : "galerkin");
    Layout& layout = transfer.layout();
    // Each rank has the columns of R for its own rows, and so a share of every entry of the first copied level.
    const bool in_shares = fine.copied != coarse.copied;

    LocalCsr<T> right = prolongator(transfer, fine, coarse);
    if (ranks.any(right.values.size() > most_right_entries)) return {};
    auto left = LeftFactor<T>::of(transfer.restriction());
    std::optional<Buffer<T>> values;
    ranks.agree([&] {
        if (hermitian && ranks.size() == 1)
            values = multiply_hermitian(device, left, LeftFactor<T>::of(a), right, layout.half_offsets, pattern);
        if (!values) right = multiply_again(device, LeftFactor<T>::of(a), right, layout.half_offsets);
    });
    if (values) return values;
    if (!in_shares)
        right = with_ghost_rows(context, std::move(right),
                                layout.restriction_halo ? *layout.restriction_halo : fine.halo());
    if (ranks.any(right.values.size() > most_right_entries)) return {};
    std::optional<SellMatrix<T>> unchanged;
    if (layout.gathering) {
        ranks.agree([&] {
            right = multiply_again(device, left, right, layout.product_offsets);
            left = LeftFactor<T>::of(unchanged.emplace(identity<T>(device, coarse.range().count)));
        });
        right = with_ghost_rows(context, std::move(right), layout.gathering->rows);
    }

    const Buffer<LocalIndex> numbers = global_numbers(workers, coarse.range(), coarse.halo().ghost_columns);
    ranks.agree([&] { values = multiply_into(device, left, right, pattern, numbers.data()); });
    if (!ranks.all(values.has_value())) return {};
    if (in_shares) workers.sum(values->data(), values->size());
    return values;
}

#define INSTANTIATE(S)                                                                                            \
    template std::optional<Buffer<Wide<S>>> renew(Transfer<S>&, const Grid<Wide<S>>&, const SellMatrix<Wide<S>>&, \
                                                  const Grid<Wide<S>>&, const SellPattern&, bool);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith::amg
