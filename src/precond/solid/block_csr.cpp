#include "precond/solid/block_csr.hpp"

#include "linalg/csr/csr_algebra.hpp"

namespace krylith::solid {
namespace {

template <class X>
Buffer<X> copy_of(const Workers& workers, const Buffer<X>& buffer) {
    Buffer<X> copy = workers.allocate<X>(buffer.size());
    copy.copy_from(buffer.data());
    return copy;
}

LocalCsr<double> product_pattern(const Workers& workers, const LocalCsr<double>& left, const LocalCsr<double>& right,
                                 Index columns) {
    LocalCsr<double> pattern;
    workers.ranks().agree([&] { pattern = multiply(workers.device(), left.view(), left.rows(), right, columns); });
    return pattern;
}

}  // namespace

template <class T>
BlockCsr<T>::BlockCsr(const Workers& workers, LocalCsr<double> its_pattern, int its_height, int its_width)
    : pattern(std::move(its_pattern)),
      height(its_height),
      width(its_width),
      values(workers.allocate<T>(pattern.columns.size() * height * width)) {}

template <class T>
Buffer<LocalIndex> BlockCsr<T>::rows_of_blocks(const Workers& workers) const {
    auto rows = workers.allocate<LocalIndex>(pattern.columns.size());
    workers.device().run(pattern.rows(), NoteRows{pattern.offsets.data(), rows.data()});
    return rows;
}

template <class T>
LocalCsr<T> BlockCsr<T>::to_csr(const Workers& workers) && {
    const Buffer<LocalIndex> rows = rows_of_blocks(workers);
    auto offsets = workers.zeros<Index>(pattern.rows() * height + 1);
    auto columns = workers.allocate<LocalIndex>(values.size());
    workers.device().run(std::max(rows.size(), pattern.rows()) * height,
                         ExpandPattern<T>{view(), rows.data(), pattern.rows(), offsets.data(), columns.data()});
    return {std::move(offsets), std::move(columns), std::move(values)};
}

// The values of each row of blocks travel as one long row, whose columns mean nothing.
template <class T>
BlockCsr<T> BlockCsr<T>::with_ghosts(const Workers& workers, const HaloPlan& plan) const {
    LocalCsr<double> own{copy_of(workers, pattern.offsets), copy_of(workers, pattern.columns),
                         copy_of(workers, pattern.values)};
    BlockCsr all(workers, {}, height, width);
    all.pattern = with_ghost_rows(workers.context(), std::move(own), plan);
    LocalCsr<T> long_rows{workers.allocate<Index>(pattern.offsets.size()), workers.zeros<LocalIndex>(values.size()),
                          copy_of(workers, values)};
    workers.device().run(pattern.offsets.size(),
                         ScaleOffsets{pattern.offsets.data(), height * width, long_rows.offsets.data()});
    all.values = with_ghost_rows(workers.context(), std::move(long_rows), plan).values;
    return all;
}

template <class T>
amg::KnownProduct<T> galerkin_product(const NodeBlocks<T>& a, const BlockCsr<T>& own_p, RowRange own, bool conjugates) {
    const DistributedCsr<double>& graph = a.graph.csr;
    const Workers& workers = graph.workers;
    Device& device = workers.device();
    const Device::Phase phase(device, "block galerkin");
    const bool alone = workers.ranks().size() == 1;
    std::optional<BlockCsr<T>> extended;
    if (!alone) extended = own_p.with_ghosts(workers, graph.columns.halo);
    const BlockCsr<T>& p = alone ? own_p : *extended;
    device.run(graph.local.values.size(), NumberEntries{graph.local.values.data()});
    device.run(p.pattern.values.size(), NumberEntries{p.pattern.values.data()});

    BlockCsr<T> half(workers, product_pattern(workers, graph.local, p.pattern, own.global), p.height, p.width);
    Buffer<LocalIndex> rows = half.rows_of_blocks(workers);
    device.run(rows.size() * p.height, MultiplyByProlongator<T>{a.view(), p.view(), rows.data(), half.view()});
    auto half_offsets = workers.allocate<Index>(half.pattern.rows() * p.height + 1);
    device.run(half_offsets.size(), ExpandOffsets{half.pattern.offsets.data(), p.height, p.width, half_offsets.data()});
    if (!alone) half = half.with_ghosts(workers, graph.columns.halo);

    LocalCsr<double> transposed;
    workers.ranks().agree([&] { transposed = transpose(device, p.pattern, own.first, own.count, false); });
    BlockCsr<T> whole(workers, product_pattern(workers, transposed, half.pattern, own.global), p.width, p.width);
    rows = whole.rows_of_blocks(workers);
    device.run(rows.size() * p.width, MultiplyByRestriction<T>{transposed.view(), p.view(), conjugates, half.view(),
                                                               rows.data(), whole.view()});
    return {std::move(whole).to_csr(workers), std::move(half_offsets)};
}

#define INSTANTIATE(T)           \
    template struct BlockCsr<T>; \
    template amg::KnownProduct<T> galerkin_product(const NodeBlocks<T>&, const BlockCsr<T>&, RowRange, bool);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::solid
