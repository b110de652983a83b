#include "precond/solid/block_csr.hpp"

#include "linalg/csr/csr_algebra.hpp"
#include "precond/solid/block_product_kernels.hpp"

namespace krylith::solid {
namespace {

/// The left factor is given by its pattern, the row of each entry, and its values, which lie as MultiplyBlocks has it.
template <bool Square, class T>
BlockCsr<T> multiply_blocks(const Workers& workers, const LocalCsr<double>& left, const LocalIndex* left_rows,
                            const T* left_values, const BlockCsr<T>& right, Index columns) {
    Device& device = workers.device();
    LocalCsr<double> pattern;
    workers.ranks().agree([&] { pattern = multiply(device, left.view(), left.rows(), right.pattern, columns); });
    BlockCsr<T> product(workers, std::move(pattern), Square ? right.height : right.width, right.width);
    const auto right_rows = workers.allocate<RightRow>(left.columns.size());
    device.run(right_rows.size(), MarkRightRows{left_rows, left.columns.data(), right.pattern.view(),
                                                product.pattern.view(), right_rows.data()});
    const Buffer<LocalIndex> rows = product.rows_of_blocks(workers);
    with_block_shape(right.height, right.width, [&]<class Shape>(Shape) {
        using Multiply = MultiplyBlocks<T, Shape, Square>;
        device.run(
            rows.size() * right.width / Multiply::columns,
            Multiply{left.offsets.data(), left_values, right_rows.data(), right.view(), rows.data(), product.view()});
    });
    return product;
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
    LocalCsr<double> own{workers.copy_of(pattern.offsets), workers.copy_of(pattern.columns),
                         workers.copy_of(pattern.values)};
    BlockCsr all(workers, {}, height, width);
    all.pattern = with_ghost_rows(workers.context(), std::move(own), plan);
    LocalCsr<T> long_rows{workers.allocate<Index>(pattern.offsets.size()), workers.zeros<LocalIndex>(values.size()),
                          workers.copy_of(values)};
    workers.device().run(pattern.offsets.size(),
                         ScaleOffsets{pattern.offsets.data(), height * width, long_rows.offsets.data()});
    all.values = with_ghost_rows(workers.context(), std::move(long_rows), plan).values;
    return all;
}

template <class T>
amg::KnownProduct<T> galerkin_product(const NodeBlocks<T>& a, const BlockCsr<T>& own_p, RowRange own, bool conjugates,
                                      bool within_halo) {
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

    BlockCsr<T> half = multiply_blocks<true>(workers, graph.local, a.rows.data(), a.values.data(), p, own.global);
    auto half_offsets = workers.allocate<Index>(half.pattern.rows() * p.height + 1);
    device.run(half_offsets.size(), ExpandOffsets{half.pattern.offsets.data(), p.height, p.width, half_offsets.data()});
    if (!alone) half = half.with_ghosts(workers, graph.columns.halo);

    LocalCsr<double> transposed;
    workers.ranks().agree([&] { transposed = transpose(device, p.pattern, own.first, own.count, false); });
    BlockCsr<T> r(workers, std::move(transposed), p.width, p.height);
    const Buffer<LocalIndex> rows = r.rows_of_blocks(workers);
    device.run(rows.size() * p.height, TransposeBlocks<T>{p.view(), conjugates, rows.data(), r.view()});

    BlockCsr<T> whole = multiply_blocks<false>(workers, r.pattern, rows.data(), r.values.data(), half, own.global);
    half.values = {};
    amg::KnownProduct<T> product{std::move(whole).to_csr(workers), std::move(half_offsets)};
    if (within_halo) product.restriction = std::move(r).to_csr(workers);
    return product;
}

#define INSTANTIATE(T)           \
    template struct BlockCsr<T>; \
    template amg::KnownProduct<T> galerkin_product(const NodeBlocks<T>&, const BlockCsr<T>&, RowRange, bool, bool);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::solid
