#include "linalg/sell/band.hpp"

#include <set>

#include "linalg/sell/band_kernels.hpp"

namespace krylith {
namespace {

Buffer<LocalIndex> upload_offsets(Device& device, const Band& band) {
    return {device, std::span<const LocalIndex>(band.offsets, band.width)};
}

/// The diagonals of a few slices and their mirror images, unless they would be mostly padding.
std::set<LocalIndex> likely_offsets(Device& device, const CsrPattern& csr) {
    const auto samples = Buffer<DiagonalSample>::zeros(device, 16);
    device.run(Warp::elements(device, samples.size()), SampleDiagonals{csr, samples.data()});
    std::set<LocalIndex> offsets{0};
    Index entries = 0;
    for (const DiagonalSample& sample : samples.download()) {
        if (sample.width < 0) return {};
        for (int k = 0; k < sample.width; ++k) offsets.insert({sample.offsets[k], -sample.offsets[k]});
        entries += sample.entries;
    }
    const bool worthwhile = 3 * std::ssize(offsets) * slice_rows * samples.size() <= 4 * entries;
    return worthwhile && offsets.size() <= most_diagonals ? offsets : std::set<LocalIndex>();
}

}  // namespace

Band find_band(Device& device, const CsrPattern& csr, RowLanes lanes) {
    if (csr.rows != csr.owned_columns || csr.rows < Index{8} * slice_rows) return {};
    Band band;
    for (const LocalIndex offset : likely_offsets(device, csr)) band.offsets[band.width++] = offset;
    if (band.width < 3) return {};
    const Buffer<LocalIndex> offsets = upload_offsets(device, band);
    const auto misfits =
        evaluate(device, csr.rows * lanes.count(), FindMisfits{lanes, csr, {0, 0, band.width, offsets.data()}});
    band.first_row = ceil_divide(static_cast<LocalIndex>(misfits.rows_before), slice_rows) * slice_rows;
    band.end_row = csr.owned_columns - static_cast<LocalIndex>(misfits.rows_after);
    if (misfits.rows_after > 0) band.end_row -= band.end_row % slice_rows;
    return band.end_row - band.first_row >= csr.rows / 2 ? band : Band{};
}

template <class S>
double asymmetry(Device& device, const Band& band, const S* values) {
    const Buffer<LocalIndex> offsets = upload_offsets(device, band);
    return evaluate(device, band.end_row - band.first_row,
                    Asymmetry<S>{{band.first_row, band.end_row, band.width, offsets.data()}, values + band.values});
}

template double asymmetry(Device&, const Band&, const double*);
template double asymmetry(Device&, const Band&, const float*);

}  // namespace krylith
