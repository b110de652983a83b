#pragma once

// How a kernel finds the entries of a row of a SELL matrix.

#include "device/in_batches.hpp"
#include "device/sell.hpp"

namespace krylith {

/// Wider rows would leave a warp running long after the others, and are stored on their own.
inline constexpr Index widest_slice = 1024;

/// The slices that need no ghosts are stored first, then the others, then the long rows.
struct SliceOrder {
    const Index* boundary_before;
    const Index* long_before;
    Index slice_count;

    [[nodiscard]] KRYLITH_HD bool is_boundary(Index s) const { return boundary_before[s + 1] > boundary_before[s]; }
    [[nodiscard]] KRYLITH_HD Index place(Index s) const {
        const Index before = boundary_before[s];
        const Index all = boundary_before[slice_count];
        return is_boundary(s) ? slice_count - all + before : s - before;
    }
    [[nodiscard]] KRYLITH_HD Index first_long_place(Index s) const { return slice_count + long_before[s]; }
};

/// Where one row's entries are, padding included.
struct StoredRow {
    LocalIndex row;
    LocalIndex width;
    SliceLayout layout;
    int step;
    Index first_value;
    LocalIndex* indices;
    LocalIndex column_count;
    ColumnCode code;
    const LocalIndex* page_starts;

    [[nodiscard]] KRYLITH_HD Index position(Index k) const { return first_value + k * step; }
    [[nodiscard]] KRYLITH_HD bool is_coded() const {
        return layout == SliceLayout::columns || layout == SliceLayout::paged_columns;
    }
    /// What is stored of entry k's column.
    [[nodiscard]] KRYLITH_HD LocalIndex word(int k) const { return indices[is_coded() ? code.word(k) : k]; }
    [[nodiscard]] KRYLITH_HD LocalIndex column(int k, LocalIndex its_word) const {
        if (layout == SliceLayout::diagonals) return column_on_diagonal(row, its_word, column_count);
        return layout == SliceLayout::long_row ? its_word : code.column(k, its_word, page_starts);
    }
    [[nodiscard]] KRYLITH_HD LocalIndex column(Index k) const {
        return column(static_cast<int>(k), word(static_cast<int>(k)));
    }

    /// Calls visit(k, column, value) for each entry in turn. A GPU is about twice as fast with it as with a plain loop.
    template <class S, class Visit>
    KRYLITH_HD void each(const S* values, const Visit& visit) const {
        struct Entry {
            S value;
            LocalIndex word;
        };
        const S* first = values + first_value;
        in_batches(
            0, width, 1,
            [&](int k) {
                return Entry{first[k * step], word(k)};
            },
            [&](int k, const Entry& entry) { visit(k, column(k, entry.word), entry.value); });
    }
};

struct StoredRows {
    const Slice* slices;
    LocalIndex* indices;
    SliceOrder order;
    Index rows;
    LocalIndex column_count;

    [[nodiscard]] KRYLITH_HD const Slice& slice_of(Index row) const { return slices[order.place(row / slice_rows)]; }
    [[nodiscard]] KRYLITH_HD bool in_slice(Index row) const {
        return slice_of(row).holds(static_cast<int>(row % slice_rows));
    }

    /// The row's lane of its slice. That of a long row, or of a row past the last, is all padding.
    [[nodiscard]] KRYLITH_HD StoredRow lane(Index row) const {
        const Slice& slice = slice_of(row);
        const Index offset = row % slice_rows;
        LocalIndex* first = indices + slice.indices + (slice.layout == SliceLayout::diagonals ? 0 : offset);
        return {static_cast<LocalIndex>(row),
                slice.width,
                slice.layout,
                slice_rows,
                slice.values + offset,
                first,
                column_count,
                ColumnCode(slice),
                slice.leading};
    }

    [[nodiscard]] KRYLITH_HD StoredRow entries(Index row) const {
        if (in_slice(row)) return lane(row);
        const Slice* own = slices + order.first_long_place(row / slice_rows);
        while (own->first_row != row) ++own;
        return {own->first_row,         own->width,   own->layout,      1,           own->values,
                indices + own->indices, column_count, ColumnCode(*own), own->leading};
    }

    /// For rows up to the end of the last slice: calls pad(lane) if the lane is unused, and then fill(entries)
    /// if the row exists.
    template <class Pad, class Fill>
    KRYLITH_HD void visit(Index row, const Pad& pad, const Fill& fill) const {
        if (!in_slice(row)) pad(lane(row));
        if (row < rows) fill(entries(row));
    }
};

}  // namespace krylith
