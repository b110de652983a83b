#pragma once

// Kernels that lay out the pattern of a CSR matrix in slices, with a warp for each.

#include <algorithm>
#include <limits>

#include "device/warp.hpp"
#include "linalg/sell/stored_rows.hpp"

namespace krylith {

/// Bit i is set if columns may come in runs of i + 1.
using RunLengths = unsigned;
inline constexpr RunLengths any_run = 0xff;

KRYLITH_HD RunLengths runs_dividing(unsigned count) {
    RunLengths runs = count % 2 != 0 ? 0x01 : count % 4 != 0 ? 0x03 : count % 8 != 0 ? 0x0b : 0x8b;
    if (count % 3 == 0) runs |= count % 2 == 0 ? 0x24 : 0x04;
    return runs | (count % 5 == 0 ? 0x10 : 0) | (count % 7 == 0 ? 0x40 : 0);
}

/// The rows of one slice, in CSR form. The whole warp calls each function, and gets the same result.
struct SliceRows {
    /// What a row stored on its own costs beyond its entries, in entries.
    static constexpr Index long_row_penalty = 400;
    static constexpr LocalIndex none = std::numeric_limits<LocalIndex>::max();

    Warp warp;
    const Index* offsets;  ///< of the first row
    const LocalIndex* columns;
    LocalIndex first_row;
    int count;

    [[nodiscard]] KRYLITH_HD LocalIndex length(int lane) const {
        return static_cast<LocalIndex>(offsets[lane + 1] - offsets[lane]);
    }
    [[nodiscard]] KRYLITH_HD std::uint32_t all_lanes() const { return ~0U >> (slice_rows - count); }

    /// The width at which padding and long rows together cost least.
    [[nodiscard]] KRYLITH_HD LocalIndex best_width() const {
        LocalIndex longest = 0;
        warp.each_lane(count, [&](int lane) { longest = std::max(longest, length(lane)); });
        longest = warp.max(longest);
        if (longest <= widest_slice && slice_rows * longest <= offsets[count] - offsets[0] + long_row_penalty)
            return longest;
        constexpr Index widths = widest_slice + 1;
        Index least = (offsets[count] - offsets[0] + count * long_row_penalty) * widths;
        warp.each_lane(count, [&](int lane) {
            if (const LocalIndex width = length(lane); width <= widest_slice)
                least = std::min(least, cost(width) * widths + width);
        });
        return static_cast<LocalIndex>(warp.min(least) % widths);
    }

    [[nodiscard]] KRYLITH_HD Index cost(LocalIndex width) const {
        Index total = slice_rows * width;
        for (int lane = 0; lane < count; ++lane) total += length(lane) > width ? length(lane) + long_row_penalty : 0;
        return total;
    }

    /// Calls visit(k, offset) for the diagonals that the rows of these lanes lie on, in order, and counts them. Gives
    /// up, with -1, once there must be more than `most`.
    template <class Visit>
    KRYLITH_HD int list_diagonals(std::uint32_t lanes, int most, const Visit& visit) const {
        Warp::PerLane<int> left;
        Warp::PerLane<LocalIndex> next;
        const auto look = [&](int lane) {
            next[lane] = left[lane] > 0 ? columns[offsets[lane + 1] - left[lane]] - (first_row + lane) : none;
        };
        warp.each_lane(count, [&](int lane) {
            left[lane] = (lanes >> lane & 1U) != 0 ? length(lane) : 0;
            look(lane);
        });
        for (int found = 0;; ++found) {
            int most_left = 0;
            LocalIndex lowest = none;
            warp.each_lane(count, [&](int lane) {
                most_left = std::max(most_left, left[lane]);
                lowest = std::min(lowest, next[lane]);
            });
            most_left = warp.max(most_left);
            lowest = warp.min(lowest);
            if (most_left == 0) return found;
            if (most_left > most - found) return -1;
            visit(found, lowest);
            warp.each_lane(count, [&](int lane) {
                if (next[lane] != lowest) return;
                --left[lane];
                look(lane);
            });
        }
    }

    /// Finds the shortest code for the columns of the slice's rows, and gives the highest of them, or -1.
    KRYLITH_HD LocalIndex choose_code(Slice& slice, bool free_pages) const {
        LocalIndex lowest = none;
        LocalIndex highest = -1;
        RunLengths runs = any_run;
        warp.each_lane(count, [&](int lane) {
            if (!slice.holds(lane) || length(lane) == 0) return;
            lowest = std::min(lowest, columns[offsets[lane]]);
            highest = std::max(highest, columns[offsets[lane + 1] - 1]);
            runs &= runs_dividing(length(lane));
        });
        highest = warp.max(highest);
        lowest = highest < 0 ? 0 : warp.min(lowest);
        const LocalIndex span = std::max(highest - lowest, 0);
        slice.run = longest_run(slice, warp.all_bits(runs));
        slice.layout = SliceLayout::paged_columns;
        if (span > 0xffff && free_pages && list_pages(slice, lowest)) return highest;
        for (int page = 0; page < Slice::leading_count; ++page)
            slice.leading[page] = lowest + std::min(page << Slice::page_bits, span);
        if (span > 0xffff) slice.layout = SliceLayout::columns;
        return highest;
    }

    /// Calls visit(columns, count) for each stretch of entries that no long row interrupts.
    template <class Visit>
    KRYLITH_HD void each_stretch(const Slice& slice, const Visit& visit) const {
        for (int lane = 0; lane < count; ++lane) {
            const int first = lane;
            if (slice.lanes == all_lanes()) lane = count;
            while (lane < count && slice.holds(lane)) ++lane;
            visit(columns + offsets[first], static_cast<int>(offsets[lane] - offsets[first]));
        }
    }

    /// Of those `runs`, which divide the length of each row.
    [[nodiscard]] KRYLITH_HD std::uint16_t longest_run(const Slice& slice, RunLengths runs) const {
        if (runs == 1) return 1;
        each_stretch(slice, [&](const LocalIndex* stretch, int entries) {
            constexpr int at_once = 4 * Warp::lanes;
            for (int first = 1; first < entries && runs != 1; first += at_once) {
                warp.share<4>(
                    first, std::min(first + at_once, entries), [&](int k) { return stretch[k] - stretch[k - 1]; },
                    [&](int k, LocalIndex step) {
                        if (step != 1) runs &= runs_dividing(k);
                    });
                runs = warp.all_bits(runs);
            }
        });
        std::uint16_t run = 0;
        for (; runs != 0; runs >>= 1U) ++run;
        return run;
    }

    /// Whether the runs of the slice's rows start on few enough pages, which then become its `leading`. Each page
    /// starts at the lowest column that those before it leave out.
    KRYLITH_HD bool list_pages(Slice& slice, LocalIndex start) const {
        for (LocalIndex& page : slice.leading) page = start;
        for (int found = 1;; ++found) {
            const Index end = Index{start} + (1 << Slice::page_bits);
            const auto beyond = static_cast<LocalIndex>(std::min<Index>(end, none - 1));
            start = none;
            each_stretch(slice, [&](const LocalIndex* stretch, int entries) {
                warp.share(
                    0, entries / slice.run, [&](int k) { return stretch[k * slice.run]; },
                    [&](int, LocalIndex column) { start = column >= beyond && column < start ? column : start; });
            });
            start = warp.min(start);
            if (start == none || found == Slice::leading_count) return start == none;
            // No index varies, so that they stay in registers.
            for (int page = Slice::leading_count - 1; page > 0; --page) slice.leading[page] = slice.leading[page - 1];
            slice.leading[0] = start;
        }
    }
};

struct CsrPattern {
    const Index* offsets;
    const LocalIndex* columns;
    Index rows;
    LocalIndex owned_columns;

    [[nodiscard]] KRYLITH_HD SliceRows slice(const Warp& warp, Index s) const {
        const Index first = s * slice_rows;
        return {warp, offsets + first, columns, static_cast<LocalIndex>(first),
                static_cast<int>(rows - first < slice_rows ? rows - first : slice_rows)};
    }
};

KRYLITH_HD Index index_count(const Slice& slice) {
    if (slice.layout == SliceLayout::diagonals || slice.width == 0) return slice.width;
    return ColumnCode(slice).word(slice.width - 1) + slice_rows;
}

/// Four numbers for each slice: first what it needs, then, after one scan over all, what those before it need.
struct SliceTotals {
    enum Kind { values, indices, boundary_slices, long_rows, kinds };

    Index* numbers;
    Index slice_count;

    [[nodiscard]] KRYLITH_HD Index& of(Kind kind, Index s) const { return numbers[kind * slice_count + s]; }
    /// `s` may be the count of slices.
    [[nodiscard]] KRYLITH_HD Index before(Kind kind, Index s) const { return of(kind, s) - of(kind, 0); }

    /// Rounded so that every slice starts on a memory sector.
    KRYLITH_HD void ask(Index s, const Slice& slice, bool boundary, int rows_apart, Index their_entries) const {
        of(values, s) = (slice.width + ceil_divide<Index>(their_entries, slice_rows)) * slice_rows;
        of(indices, s) = ceil_divide<Index>(index_count(slice) + their_entries, 8) * 8;
        of(boundary_slices, s) = boundary ? 1 : 0;
        of(long_rows, s) = rows_apart;
    }
};

/// The rows of a Band, and its offsets in device memory.
struct BandPlan {
    LocalIndex first_row;
    LocalIndex end_row;
    int width;
    const LocalIndex* offsets;

    [[nodiscard]] KRYLITH_HD bool holds(LocalIndex row) const { return row >= first_row && row < end_row; }
    [[nodiscard]] KRYLITH_HD LocalIndex slice_count() const { return ceil_divide(end_row - first_row, slice_rows); }
    /// Of the slices that it does not hold, the one after i others.
    [[nodiscard]] KRYLITH_HD Index slice_outside(Index i) const {
        return i * slice_rows < first_row ? i : i + slice_count();
    }
    /// Its slice from this row on, which has no place yet.
    [[nodiscard]] KRYLITH_HD Slice slice(LocalIndex row) const {
        return {0, 0, row, width, ~0U >> std::max(0, row + slice_rows - end_row), SliceLayout::diagonals, 1, {}};
    }
};

/// Over the slices of the band.
struct PlanBand {
    BandPlan band;
    SliceTotals needs;

    KRYLITH_HD void operator()(Index i) const {
        const auto row = static_cast<LocalIndex>(band.first_row + i * slice_rows);
        needs.ask(row / slice_rows, band.slice(row), false, 0, 0);
    }
};

/// With a warp for each slice outside the band. Those wait for the halo like the slices that need it, so that the band
/// is multiplied as one.
struct PlanSlices {
    using Sums = double;  ///< the slices whose columns come in threes
    CsrPattern csr;
    BandPlan band;
    Slice* plans;
    SliceTotals needs;
    bool free_pages;  ///< a slice's pages need not follow one another

    KRYLITH_HD void operator()(Index element, Sums& in_threes) const {
        const Warp warp(element);
        const Index s = band.slice_outside(warp.task);
        const SliceRows rows = csr.slice(warp, s);
        Slice slice{0, 0, rows.first_row, rows.best_width(), rows.all_lanes(), SliceLayout::diagonals, 1, {}};
        int long_rows = 0;
        Index long_entries = 0;
        std::uint32_t too_long = 0;
        warp.each_lane(rows.count, [&](int lane) {
            if (rows.length(lane) <= slice.width) return;
            too_long |= 1U << lane;
            ++long_rows;
            long_entries += rows.length(lane);
        });
        if (too_long = warp.any_bits(too_long); too_long != 0) {
            slice.lanes &= ~too_long;
            long_rows = warp.sum(long_rows);
            long_entries = warp.sum(long_entries);
        }
        const bool boundary = rows.choose_code(slice, free_pages) >= csr.owned_columns || band.width > 0;
        if (csr.rows == csr.owned_columns) try_diagonals(rows, slice);
        if (!warp.leads()) return;
        plans[s] = slice;
        needs.ask(s, slice, boundary, long_rows, long_entries);
        in_threes += slice.layout != SliceLayout::diagonals && slice.run % 3 == 0 ? 1 : 0;
    }

    /// Diagonals are worth as much padding as the columns would take room.
    KRYLITH_HD static void try_diagonals(const SliceRows& rows, Slice& slice) {
        const auto worthwhile = static_cast<int>(slice.width + ceil_divide<Index>(index_count(slice), 2 * slice_rows));
        const int found =
            rows.list_diagonals(slice.lanes, std::min(worthwhile, int{most_diagonals}), [](int, LocalIndex) {});
        if (found < 0) return;
        slice.layout = SliceLayout::diagonals;
        slice.width = found;
    }
};

/// After the scan.
struct SumUpSlices {
    struct Totals {
        Index of[SliceTotals::kinds];
        Index values_before_band;
        double in_threes;  ///< from PlanSlices
    };
    SliceTotals totals;
    Index first_in_band;
    Totals* result;

    KRYLITH_HD void operator()(Team team) const {
        if (!team.leads()) return;
        for (int kind = 0; kind < SliceTotals::kinds; ++kind)
            result->of[kind] = totals.before(static_cast<SliceTotals::Kind>(kind), totals.slice_count);
        result->values_before_band = totals.before(SliceTotals::values, first_in_band);
    }
};

/// Over slices and one more, with a thread for each. Writes the headers of each slice and of its long rows, and what
/// their SliceOrder needs.
struct PlaceSlices {
    const Index* offsets;
    Index rows;
    BandPlan band;
    const Slice* plans;
    SliceTotals totals;
    Index* boundary_before;
    Index* long_before;
    Slice* slices;
    LocalIndex* indices;

    KRYLITH_HD void operator()(Index s) const {
        const Index count = totals.slice_count;
        const Index boundaries = boundary_before[s] = totals.before(SliceTotals::boundary_slices, s);
        const Index long_rows = long_before[s] = totals.before(SliceTotals::long_rows, s);
        if (s == count) return;
        const auto first_row = static_cast<LocalIndex>(s * slice_rows);
        Slice slice = band.holds(first_row) ? band.slice(first_row) : plans[s];
        slice.values = totals.before(SliceTotals::values, s);
        slice.indices = totals.before(SliceTotals::indices, s);
        if (slice.layout == SliceLayout::diagonals) {
            const int known = band.holds(first_row) ? band.width : 0;
            for (int k = 0; k < known; ++k) indices[slice.indices + k] = band.offsets[k];
            for (int k = 0; k < Slice::leading_count; ++k) slice.leading[k] = k < known ? band.offsets[k] : 0;
        }
        const Index interior = count - totals.before(SliceTotals::boundary_slices, count);
        const bool boundary = totals.before(SliceTotals::boundary_slices, s + 1) > boundaries;
        slices[boundary ? interior + boundaries : s - boundaries] = slice;
        if (totals.before(SliceTotals::long_rows, s + 1) > long_rows)
            place_long_rows(slice, slices + count + long_rows);
    }

    KRYLITH_HD void place_long_rows(const Slice& slice, Slice* next) const {
        Index next_value = slice.values + Index{slice.width} * slice_rows;
        Index next_index = slice.indices + index_count(slice);
        for (int lane = 0; lane < slice_rows && slice.first_row + lane < rows; ++lane) {
            if (slice.holds(lane)) continue;
            const LocalIndex row = slice.first_row + lane;
            const auto length = static_cast<LocalIndex>(offsets[row + 1] - offsets[row]);
            *next++ = {next_value, next_index, row, length, 1, SliceLayout::long_row, 1, {}};
            next_value += length;
            next_index += length;
        }
    }
};

/// With a warp for each slice outside the band: gives their offsets to those that lie on diagonals.
struct WriteDiagonals {
    CsrPattern csr;
    BandPlan band;
    SliceOrder order;
    Slice* slices;
    LocalIndex* indices;

    KRYLITH_HD void operator()(Index element) const {
        const Warp warp(element);
        const Index s = band.slice_outside(warp.task);
        const SliceRows rows = csr.slice(warp, s);
        Slice& slice = slices[order.place(s)];
        if (slice.layout != SliceLayout::diagonals) return;
        rows.list_diagonals(slice.lanes, slice.width, [&, first = slice.indices](int k, LocalIndex offset) {
            if (!warp.leads()) return;
            indices[first + k] = offset;
            if (k < Slice::leading_count) slice.leading[k] = offset;
        });
    }
};

}  // namespace krylith
