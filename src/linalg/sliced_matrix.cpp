#include "linalg/sliced_matrix.hpp"

#include "linalg/slice_entry_kernels.hpp"

namespace krylith {

SlicedPattern::SlicedPattern(Device& device, const Buffer<Index>& offsets, const Buffer<LocalIndex>& columns,
                             LocalIndex owned, LocalIndex ghosts)
    : rows(offsets.size() - 1),
      owned_columns(owned),
      ghost_count(ghosts),
      slice_count(static_cast<LocalIndex>(ceil_divide<Index>(rows, slice_rows))),
      boundary_before(device, slice_count + 1),
      long_before(device, slice_count + 1) {
    const CsrPattern csr{offsets.data(), columns.data(), rows, owned};
    const Buffer<Slice> plans(device, slice_count);
    const Buffer<Index> values_before(device, slice_count + 1);
    const Buffer<Index> indices_before(device, slice_count + 1);
    const SliceTotals totals{values_before.data(), indices_before.data(), boundary_before.data(), long_before.data()};
    device.run(slice_count, PlanSlices{csr, plans.data(), totals});

    value_count = device.scan(totals.values, slice_count);
    boundary_count = static_cast<LocalIndex>(device.scan(totals.boundary_slices, slice_count));
    long_count = static_cast<LocalIndex>(device.scan(totals.long_rows, slice_count));
    indices = Buffer<LocalIndex>(device, device.scan(totals.indices, slice_count));
    slices = Buffer<Slice>(device, Index{slice_count} + long_count);
    device.run(slice_count, PlaceSlices{csr, plans.data(), totals, stored_rows().order, slices.data(), indices.data()});
}

StoredRows SlicedPattern::stored_rows() const {
    return {slices.data(),
            indices.data(),
            {boundary_before.data(), long_before.data(), slice_count},
            rows,
            owned_columns + ghost_count};
}

template <Scalar S>
SlicedMatrix<S>::SlicedMatrix(Device& device, const LocalCsr<T>& csr) requires(!is_single<S>)
    : device_(&device),
      pattern_(std::make_shared<SlicedPattern>(device, csr.offsets, csr.columns, csr.owned_columns, csr.ghost_count)),
      values_(device, pattern_->value_count) {
    device.run(pattern_->padded_rows(), FillSlices<T>{{csr.offsets.data(), csr.columns.data(), csr.values.data()},
                                                      pattern_->stored_rows(),
                                                      values_.data()});
}

template <Scalar S>
SlicedMatrix<S>::SlicedMatrix(const SlicedMatrix<T>& source, const T* scaling, bool square)
    : device_(source.device_),
      pattern_(source.pattern_),
      values_(*device_, pattern_->value_count),
      row_sum_loss_(*device_, is_single<S> && square && scaling == nullptr ? pattern_->rows : 0) {
    device_->run(pattern_->padded_rows(), ScaleColumns<S>{pattern_->stored_rows(), source.values_.data(), scaling,
                                                          values_.data(), row_sum_loss_.data()});
}

template <Scalar S>
void SlicedMatrix<S>::extract_diagonal(T* diagonal) const requires(!is_single<S>) {
    device_->run(pattern_->rows, ExtractDiagonal<T>{pattern_->stored_rows(), values_.data(), diagonal});
}

template <Scalar S>
LocalCsr<Wide<S>> SlicedMatrix<S>::extract_rows(std::span<const LocalIndex> rows) const {
    return extract(Buffer<LocalIndex>(*device_, rows).data(), std::ssize(rows));
}

template <Scalar S>
LocalCsr<Wide<S>> SlicedMatrix<S>::extract(const LocalIndex* rows, Index count) const {
    Buffer<Index> offsets(*device_, count + 1);
    ExtractRows<S> kernel{pattern_->stored_rows(), values_.data(), rows, offsets.data(), {}};
    device_->run(count, kernel);
    const Index entries = device_->scan(offsets.data(), count);
    LocalCsr<T> csr{
        std::move(offsets), {*device_, entries}, {*device_, entries}, pattern_->owned_columns, pattern_->ghost_count};
    kernel.csr = {csr.offsets.data(), csr.columns.data(), csr.values.data()};
    device_->run(count, kernel);
    return csr;
}

// Member by member, since Clang 14 ignores constraints when it instantiates a whole class.
#define INSTANTIATE(S)                                                                           \
    template SlicedMatrix<S>::SlicedMatrix(const SlicedMatrix<Wide<S>>&, const Wide<S>*, bool);  \
    template LocalCsr<Wide<S>> SlicedMatrix<S>::extract_rows(std::span<const LocalIndex>) const; \
    template LocalCsr<Wide<S>> SlicedMatrix<S>::extract(const LocalIndex*, Index) const;
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

#define INSTANTIATE_WIDE(T)                                              \
    template SlicedMatrix<T>::SlicedMatrix(Device&, const LocalCsr<T>&); \
    template void SlicedMatrix<T>::extract_diagonal(T*) const;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
