#include "linalg/sell/sell_matrix.hpp"

#include "linalg/sell/band.hpp"
#include "linalg/sell/slice_entry_kernels.hpp"

namespace krylith {

SellPattern::SellPattern(Device& device, const Buffer<Index>& offsets, const Buffer<LocalIndex>& columns,
                         LocalIndex owned, LocalIndex ghosts, bool free_pages)
    : rows(offsets.size() - 1),
      owned_columns(owned),
      ghost_count(ghosts),
      slice_count(static_cast<LocalIndex>(ceil_divide<Index>(rows, slice_rows))),
      boundary_before(device, slice_count + 1),
      long_before(device, slice_count + 1) {
    const CsrPattern csr{offsets.data(), columns.data(), rows, owned};
    band = find_band(device, csr);
    const Buffer<LocalIndex> band_offsets(device, std::span<const LocalIndex>(band.offsets, band.width));
    const BandPlan band_plan{band.first_row, band.end_row, band.width, band_offsets.data()};
    const Buffer<Slice> plans(device, slice_count);
    const Buffer<Index> values_before(device, slice_count + 1);
    const Buffer<Index> indices_before(device, slice_count + 1);
    const SliceTotals totals{values_before.data(), indices_before.data(), boundary_before.data(), long_before.data()};
    const Buffer<RunLengths> runs(device, rows);
    device.run(rows, FindRuns{csr, band_plan, runs.data()});
    const double in_threes =
        evaluate(device, slice_count, PlanSlices{csr, band_plan, runs.data(), plans.data(), totals, free_pages});
    mostly_in_threes = 2 * in_threes > slice_count;

    value_count = device.scan(totals.values, slice_count);
    boundary_count = static_cast<LocalIndex>(device.scan(totals.boundary_slices, slice_count));
    long_count = static_cast<LocalIndex>(device.scan(totals.long_rows, slice_count));
    indices = Buffer<LocalIndex>(device, device.scan(totals.indices, slice_count));
    slices = Buffer<Slice>(device, Index{slice_count} + long_count);
    device.run(slice_count,
               PlaceSlices{csr, band_plan, plans.data(), totals, stored_rows().order, slices.data(), indices.data()});
    if (band.first_row > 0) device.download(&band.values, totals.values + band.first_row / slice_rows, sizeof(Index));
    if (band.end_row - band.first_row < rows) device.run(padded_rows(), FillColumns{csr, stored_rows()});
}

StoredRows SellPattern::stored_rows() const {
    return {slices.data(),
            indices.data(),
            {boundary_before.data(), long_before.data(), slice_count},
            rows,
            owned_columns + ghost_count};
}

template <Scalar S>
SellMatrix<S>::SellMatrix(Device& device, const LocalCsr<T>& csr, bool many_products) requires(!is_single<S>)
    : SellMatrix(device, std::make_shared<SellPattern>(device, csr.offsets, csr.columns, csr.owned_columns,
                                                       csr.ghost_count, many_products && device.looks_up_pages())) {
    fill(csr);
}

template <Scalar S>
std::optional<SellMatrix<S>> SellMatrix<S>::with_pattern_of(const SellMatrix& like,
                                                            const LocalCsr<T>& csr) requires(!is_single<S>) {
    SellMatrix matrix(*like.device_, like.pattern_);
    if (!matrix.fill(csr)) return {};
    matrix.blocks_first_row_ = like.blocks_first_row_;
    if (like.blocks_first_row_) matrix.try_blocks(csr, *like.blocks_first_row_);
    return matrix;
}

template <Scalar S>
bool SellMatrix<S>::fill(const LocalCsr<T>& csr) requires(!is_single<S>) {
    const double left_over =
        evaluate(*device_, pattern_->padded_rows(), FillValues<T>{csr.view(), pattern_->stored_rows(), values_.data()});
    measure_band();
    return left_over == 0;
}

template <Scalar S>
void SellMatrix<S>::measure_band() requires(!is_single<S>) {
    if constexpr (!is_complex<S>) {
        if (pattern_->band.width > 0) asymmetry_ = asymmetry(*device_, pattern_->band, values_.data());
    }
}

template <Scalar S>
void SellMatrix<S>::try_blocks([[maybe_unused]] const LocalCsr<T>& csr,
                               [[maybe_unused]] Index first_row) requires(!is_single<S>) {
    if constexpr (!is_complex<S>) {
        const SellPattern& p = *pattern_;
        if (!device_->reads_halves() || p.band.width > 0) return;
        blocks_ = SymmetricBlocks<S>::of(*device_, csr, first_row, p.stored_rows(), p.interior_values());
        if (blocks_) asymmetry_ = blocks_->asymmetry();
        if (!is_symmetric()) blocks_.reset();
        if (blocks_) blocks_first_row_ = first_row;
    }
}

template <Scalar S>
Index SellMatrix<S>::unread_values() const requires(!is_single<S>) {
    if (blocks_) return pattern_->interior_values() - blocks_->size();
    const Band& band = pattern_->band;
    return is_symmetric() && device_->reads_halves() ? Index{band.end_row - band.first_row} * (band.width / 2) : 0;
}

template <Scalar S>
SellMatrix<S>::SellMatrix(const SellMatrix<T>& source, const T* scaling, bool square)
    : SellMatrix(*source.device_, source.pattern_) {
    if (scaling == nullptr) asymmetry_ = source.asymmetry_;
    if constexpr (!is_complex<S>) {
        if (scaling == nullptr && source.blocks_) blocks_.emplace(*device_, *source.blocks_);
    }
    if (is_single<S> && square && scaling == nullptr) row_sum_loss_ = Buffer<S>(*device_, pattern_->rows);
    const double largest_loss = evaluate(
        *device_, pattern_->padded_rows(),
        ScaleColumns<S>{pattern_->stored_rows(), source.values_.data(), scaling, values_.data(), row_sum_loss_.data()});
    if (largest_loss == 0) row_sum_loss_ = {};
}

template <Scalar S>
void SellMatrix<S>::extract_diagonal(T* diagonal) const requires(!is_single<S>) {
    device_->run(pattern_->rows, ExtractDiagonal<T>{pattern_->stored_rows(), values_.data(), diagonal});
}

template <Scalar S>
LocalCsr<Wide<S>> SellMatrix<S>::extract_rows(std::span<const LocalIndex> rows) const {
    return extract(Buffer<LocalIndex>(*device_, rows).data(), std::ssize(rows));
}

template <Scalar S>
LocalCsr<Wide<S>> SellMatrix<S>::extract(const LocalIndex* rows, Index count) const {
    Buffer<Index> offsets(*device_, count + 1);
    device_->run(count, CountNonzeros<S>{pattern_->stored_rows(), values_.data(), rows, offsets.data()});
    const Index entries = device_->scan(offsets.data(), count);
    LocalCsr<T> csr{
        std::move(offsets), {*device_, entries}, {*device_, entries}, pattern_->owned_columns, pattern_->ghost_count};
    RowLanes lanes(*device_);
    // Each lane has to find its row, which costs more than copying a few entries.
    if (entries < 4 * count) lanes.shift = std::min(lanes.shift, 1);
    device_->run(count * lanes.count(),
                 ExtractRows<S>{lanes, pattern_->stored_rows(), values_.data(), rows, csr.view()});
    return csr;
}

// Member by member, since Clang 14 ignores constraints when it instantiates a whole class.
#define INSTANTIATE(S)                                                                         \
    template SellMatrix<S>::SellMatrix(const SellMatrix<Wide<S>>&, const Wide<S>*, bool);      \
    template LocalCsr<Wide<S>> SellMatrix<S>::extract_rows(std::span<const LocalIndex>) const; \
    template LocalCsr<Wide<S>> SellMatrix<S>::extract(const LocalIndex*, Index) const;
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

#define INSTANTIATE_WIDE(T)                                                                                         \
    template SellMatrix<T>::SellMatrix(Device&, const LocalCsr<T>&, bool);                                          \
    template std::optional<SellMatrix<T>> SellMatrix<T>::with_pattern_of(const SellMatrix<T>&, const LocalCsr<T>&); \
    template void SellMatrix<T>::try_blocks(const LocalCsr<T>&, Index);                                             \
    template void SellMatrix<T>::measure_band();                                                                    \
    template Index SellMatrix<T>::unread_values() const;                                                            \
    template void SellMatrix<T>::extract_diagonal(T*) const;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
