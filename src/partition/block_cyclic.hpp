#pragma once

#include <vector>

#include "core/types.hpp"

namespace krylith {

/// The indices of one dimension, dealt to parts in blocks, in turn. A part keeps its indices in rising order.
struct Axis {
    Index length = 0;
    Index block = 1;
    /// What each part adds to the rank of an owner: an entry's rank is the sum over its axes.
    std::vector<int> offsets{0};

    /// Parts whose ranks lie `step` apart, of which part `first` has the first block.
    static Axis strided(Index length, Index block, int parts, int step, int first = 0);

    [[nodiscard]] int parts() const { return static_cast<int>(offsets.size()); }
    [[nodiscard]] int part_of(Index index) const { return static_cast<int>(index / block % parts()); }
    /// How many of a part's indices are less than `index`.
    [[nodiscard]] Index count_before(int part, Index index) const;
    [[nodiscard]] Index count(int part) const { return count_before(part, length); }
    [[nodiscard]] Index global(int part, Index local) const {
        return (local / block * parts() + part) * block + local % block;
    }
    [[nodiscard]] std::vector<LocalIndex> indices(int part) const;

    /// Each part's blocks dealt on, to the parts of `further`.
    [[nodiscard]] Axis subdivided(const Axis& further) const;
    /// Each rank's part, on a grid that is spanned by this axis and `rest`.
    [[nodiscard]] std::vector<int> part_of_ranks(const Axis& rest) const;

    bool operator==(const Axis&) const = default;
};

struct GridShape {
    int rows = 1;
    int columns = 1;

    /// As near to a square as the count allows, and no taller than wide.
    static GridShape squarest(int ranks);
};

/// A rank's parts of the rows and of the columns.
struct Place {
    int row;
    int column;
};

/// A two-dimensional block-cyclic distribution. A rank stores its entries column by column, as ScaLAPACK does.
struct Layout {
    Axis rows;
    Axis columns;

    /// With square blocks, and ranks numbered along the rows of the grid.
    static Layout on_grid(Index rows, Index columns, Index block, GridShape grid);

    [[nodiscard]] int ranks() const { return rows.parts() * columns.parts(); }
    /// Of every rank.
    [[nodiscard]] std::vector<Place> places() const;

    bool operator==(const Layout&) const = default;
};

/// How many entries have another owner in `to` than in `from`.
Index entries_that_move(const Layout& from, const Layout& to);

}  // namespace krylith
