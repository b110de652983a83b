#pragma once

#include "linalg/sell/stored_rows.hpp"
#include "precond/amg/cycle_kernels.hpp"
#include "precond/amg/packed_entry.hpp"

namespace krylith::amg {

struct alignas(16) PackedSlice {
    std::uint64_t first_word : 48;
    std::uint64_t width : 16;
    LocalIndex lowest;    ///< column
    std::uint32_t lanes;  ///< as in Slice, or none if it needs ghosts
};

/// Over rows, up to the end of the last slice. The words take the places of the values.
struct PackEntries {
    using Maxima = double;  ///< 1 if an entry does not fit its word
    StoredRows stored;
    const float* values;
    PackedSlice* slices;
    std::uint32_t* words;

    KRYLITH_HD void operator()(Index row, Maxima& misfit) const {
        const Slice& slice = stored.slice_of(row);
        const bool interior = !stored.order.is_boundary(row / slice_rows);
        const int width = interior ? slice.width : 0;
        const LocalIndex shift = slice.layout == SliceLayout::diagonals ? slice.first_row : 0;
        const LocalIndex lowest = std::max(0, slice.leading[0] + shift);
        if (row % slice_rows == 0) {
            slices[row / slice_rows] = {static_cast<std::uint64_t>(slice.values), static_cast<std::uint64_t>(width),
                                        lowest, interior ? slice.lanes : 0};
        }
        const StoredRow lane = stored.lane(row);
        constexpr int batch = 4;
        for (int done = 0; done < width; done += batch) {
            PackedEntry entries[batch];
            for (int k = 0; k < batch; ++k) {
                const Index place = std::min(done + k, width - 1);
                const float value = values[lane.position(place)];
                const LocalIndex distance = lane.column(place) - lowest;
                const bool fits = PackedEntry::fits(value, distance);
                entries[k] = fits && value != 0 ? PackedEntry::of(value, distance) : PackedEntry{};
                if (!fits && value != 0) misfit = 1;
            }
            for (int k = 0; k < batch; ++k) {
                if (done + k < width) words[lane.position(done + k)] = entries[k].word;
            }
        }
    }
};

/// Over the same rows.
struct MultiplyPacked {
    const PackedSlice* slices;
    const std::uint32_t* words;
    const float* x;
    Relax<float> finish;

    KRYLITH_HD void operator()(Index row) const {
        const PackedSlice slice = slices[row / slice_rows];
        const auto lane = static_cast<int>(row % slice_rows);
        if ((slice.lanes >> lane & 1U) == 0) return;
        const auto terms = finish.fetch(static_cast<LocalIndex>(row));
        const float* factors = x + slice.lowest;
        const std::uint32_t* next = words + slice.first_word + lane;
        constexpr int batch = 8;
        float sum = 0;
        for (int left = slice.width; left > 0; left -= batch, next += batch * slice_rows) {
            PackedEntry entries[batch];
            for (int k = 0; k < batch; ++k) entries[k] = {k < left ? read_once(next + k * slice_rows) : 0};
            for (const PackedEntry entry : entries)
                sum += entry.units() * (entry.word != 0 ? factors[entry.distance()] : 0);
        }
        finish(static_cast<LocalIndex>(row), sum * PackedEntry::unit, terms);
    }

    KRYLITH_HD static std::uint32_t read_once(const std::uint32_t* word) {
#ifdef __CUDA_ARCH__
        return __ldcs(word);
#else
        return *word;
#endif
    }
};

}  // namespace krylith::amg

namespace krylith::cuda {
/// With a thread for each row: such short blocks share the cache better, and leave openings for the halo's kernels.
void launch(Queue& queue, const int* skip, Index rows, const amg::MultiplyPacked& kernel,
            ResultOf<amg::MultiplyPacked>* nothing);
}  // namespace krylith::cuda
