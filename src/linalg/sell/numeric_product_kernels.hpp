#pragma once

// A group of lanes makes one row of a product in a hash table. It takes one right row at a time, whose columns differ,
// so that no two lanes meet on a sum. A CPU's group is a single lane. Several groups may share a GPU's warp, and then
// take the same way through every loop that `any` decides. `Lanes` has:
//
//   lane, count     a lane's place in its group, and their number
//   ahead           how many right rows are loaded at once
//   any(yes)        over all groups
//   found           a RightRow for each lane, which the whole group reads
//   meet()          makes the group's writes visible to it
//   tally(yes)      how many lanes of the group say so before this one, and in all
//   add(table, right, rows)   adds so many right rows in their order, and gives the least that it has found in a slot

#include "device/atomics.hpp"
#include "device/row_lanes.hpp"
#include "linalg/sell/numeric_product.hpp"

namespace krylith::numeric {

inline constexpr LocalIndex vacant = -1;
/// In a table's last slot. It ends every search, which then needs no bound.
inline constexpr LocalIndex wall = -2;

struct Tally {
    int before;
    int all;
};

template <class T>
struct alignas(16) RightRow {
    T factor;
    std::uint32_t start;
    int length;
};

template <class T>
struct Table {
    LocalIndex* columns;
    T* sums;
    int slots;  ///< a multiple of 32

    /// No search starts in the last few, so that it seldom reaches the wall.
    [[nodiscard]] KRYLITH_HD int home(LocalIndex column) const {
        const std::uint64_t hash = static_cast<std::uint32_t>(column) * 0x9e3779b1U;
        return static_cast<int>(hash * static_cast<std::uint32_t>(slots - 5) >> 32U);
    }

    /// Gives the slot, and in `held` what was there. If that is the wall, the term is lost. `claim(slot, column)` takes
    /// a slot if it is vacant, and gives what it held.
    template <class Claim>
    KRYLITH_HD int add(LocalIndex column, T term, LocalIndex& held, const Claim& claim) const {
        int slot = home(column);
        held = claim(columns + slot, column);
        while (held != column && held >= 0) held = claim(columns + ++slot, column);
        if (held != wall) sums[slot] = held == column ? sums[slot] + term : term;
        return slot;
    }

    /// The sum of a column, or null.
    [[nodiscard]] KRYLITH_HD T* find(LocalIndex column) const {
        int slot = home(column);
        LocalIndex held = columns[slot];
        while (held != column && held >= 0) held = columns[++slot];
        return held == column ? sums + slot : nullptr;
    }
};

/// Writes a row to CSR or, while that has no offsets, gives its length.
template <class T>
struct IntoRows {
    Index* lengths;
    CsrView<T> csr;
    int* used = nullptr;  ///< if given, it gets each row's length, and there is no padding

    /// False if the row does not fit. All lanes of all groups come here, and those of an `active` one have a row.
    template <class Lanes>
    KRYLITH_HD bool operator()(const Lanes& lanes, const Table<T>& table, Index row, bool active) const {
        const bool writes = active && csr.offsets != nullptr;
        const Index first = writes ? csr.offsets[row] : 0;
        const int room = writes ? static_cast<int>(csr.offsets[row + 1] - first) : 0;
        int length = 0;
        for (int slot = lanes.lane; slot < table.slots; slot += lanes.count) {
            const LocalIndex column = table.columns[slot];
            const Tally held = lanes.tally(column >= 0);
            if (const int place = length + held.before; column >= 0 && place < room) {
                csr.columns[first + place] = column;
                csr.values[first + place] = table.sums[slot];
            }
            length += held.all;
        }
        if (used != nullptr && writes && lanes.lane == 0) used[row] = length;
        for (int place = length + lanes.lane; place < room && used == nullptr; place += lanes.count) {
            csr.columns[first + place] = vacant;
            csr.values[first + place] = 0;
        }
        if (active && !writes && lanes.lane == 0) lengths[row] = length;
        return !writes || length <= room;
    }
};

/// The same for a SELL matrix whose values start as zeros.
template <class T>
struct IntoSlices {
    StoredRows stored;
    LocalIndex owned;
    const LocalIndex* numbers;
    T* values;

    /// The column of an entry, or `vacant` for padding, which names a column too.
    [[nodiscard]] KRYLITH_HD LocalIndex column_of(const StoredRow& entries, int k) const {
        if (entries.layout == SliceLayout::diagonals) {
            const Index column = Index{entries.row} + entries.indices[k];
            const Index end = stored.order.is_boundary(entries.row / slice_rows) ? stored.column_count : owned;
            return column >= 0 && column < end ? static_cast<LocalIndex>(column) : vacant;
        }
        const LocalIndex column = entries.column(k);
        const int run = entries.code.run;
        return entries.layout == SliceLayout::long_row || k < run || column > entries.column(k - run) ? column : vacant;
    }

    template <class Lanes>
    KRYLITH_HD bool operator()(const Lanes& lanes, const Table<T>& table, Index row, bool active) const {
        constexpr double rounding = 1e-13;
        const auto sum_in = [&](LocalIndex column) {
            return table.find(numbers != nullptr ? numbers[column] : column);
        };
        const T* diagonal = active ? sum_in(static_cast<LocalIndex>(row)) : nullptr;
        const double negligible = diagonal != nullptr ? rounding * magnitude(*diagonal) : 0;
        lanes.meet();
        if (active) {
            const StoredRow entries = stored.entries(row);
            for (int k = lanes.lane; k < entries.width; k += lanes.count) {
                const LocalIndex column = column_of(entries, k);
                T* sum = column != vacant ? sum_in(column) : nullptr;
                if (sum == nullptr) continue;
                values[entries.position(k)] = *sum;
                *sum = 0;
            }
        }
        lanes.meet();
        bool fits = true;
        for (int slot = lanes.lane; active && slot < table.slots; slot += lanes.count) {
            if (table.columns[slot] < 0) continue;
            const T left_over = table.sums[slot];
            fits = fits && std::fabs(real(left_over)) + std::fabs(imaginary(left_over)) <= negligible;
        }
        return fits;
    }
};

/// Over the lanes of the rows of a matrix without ghosts: adds its adjoint. Each pair of entries is left to the lane
/// that has the upper one. Also finds whether that has no mirror image.
template <class T>
struct AddAdjoint {
    using Maxima = double;
    RowLanes lanes;
    IntoSlices<T> matrix;

    KRYLITH_HD void operator()(Index element, Maxima& unmatched) const {
        const StoredRow entries = matrix.stored.entries(lanes.row(element));
        for (int k = lanes.lane(element); k < entries.width; k += lanes.count()) {
            const LocalIndex column = matrix.column_of(entries, k);
            if (column < entries.row) continue;
            T& own = matrix.values[entries.position(k)];
            if (const Index place = find(matrix.stored.entries(column), entries.row); place >= 0) {
                const T sum = own + conjugate(matrix.values[place]);
                matrix.values[place] = conjugate(sum);
                own = sum;
            } else if (!(own == T{0})) {
                unmatched = 1;
            }
        }
    }

    /// By bisection; -1 if the row lacks the column. Padding lies at the end, and names none past the first run.
    [[nodiscard]] KRYLITH_HD static Index find(const StoredRow& entries, LocalIndex column) {
        if (entries.width == 0) return -1;
        const bool diagonals = entries.layout == SliceLayout::diagonals;
        const auto at = [&](int k) { return diagonals ? Index{entries.row} + entries.indices[k] : entries.column(k); };
        const int run = diagonals || entries.layout == SliceLayout::long_row ? 1 : entries.code.run;
        const Index second_run = at(0) + run;
        int low = 0;
        for (int high = entries.width; high - low > 1;) {
            const int middle = (low + high) / 2;
            const Index there = at(middle);
            const bool is_before = there <= column && (middle < run || there >= second_run);
            low = is_before ? middle : low;
            high = is_before ? high : middle;
        }
        return at(low) == column ? entries.position(low) : -1;
    }
};

struct Outcome {
    Index deferred;  ///< rows that need a larger table
    Index misfits;   ///< 1 if there is any
};

template <class T, class Into>
struct Rows {
    LeftFactor<T> left;
    CsrView<T> right;
    const int* used;  ///< of each right row; null if all is
    Into into;
    const LocalIndex* listed;  ///< null for all
    Index count;
    LocalIndex* deferred;
    Outcome* outcome;

    /// `i` may be past the end, for a group that only keeps the others company.
    template <class Lanes>
    KRYLITH_HD void operator()(const Lanes& lanes, const Table<T>& table, Index i) const {
        const bool active = i < count;
        const Index row = !active ? 0 : listed != nullptr ? listed[i] : i;
        for (int slot = lanes.lane; slot < table.slots; slot += lanes.count)
            table.columns[slot] = slot + 1 < table.slots ? vacant : wall;
        lanes.meet();
        const bool whole = lanes.tally(add_rows(lanes, table, row, active) == wall).all == 0;
        if (!whole && lanes.lane == 0) deferred[take_ticket(&outcome->deferred)] = static_cast<LocalIndex>(row);
        if (!into(lanes, table, row, active && whole)) store_shared(&outcome->misfits, Index{1});
        lanes.meet();
    }

    /// Gives the least that this lane has found in a slot.
    template <class Lanes>
    [[nodiscard]] KRYLITH_HD LocalIndex add_rows(const Lanes& lanes, const Table<T>& table, Index row,
                                                 bool active) const {
        const StoredRow entries = left.stored.entries(row);
        int width = active ? entries.width : 0;
        LocalIndex least = 0;
        for (int first = 0; lanes.any(first < width); first += lanes.count) {
            RightRow<T> own{};
            bool ends = false;
            if (const int k = first + lanes.lane; k < width) {
                const Index place = entries.position(k);
                own.factor = left.wide != nullptr ? left.wide[place] : widen(left.narrow[place]);
                const LocalIndex column = entries.column(k);
                ends = left.lower && column >= entries.row && !(own.factor == T{0});
                if (ends) own.factor = (column == entries.row ? 0.5 : 0.0) * own.factor;
                if (!(own.factor == T{0})) {
                    own.start = static_cast<std::uint32_t>(right.offsets[column]);
                    own.length =
                        used != nullptr
                            ? used[column]
                            : static_cast<int>(static_cast<std::uint32_t>(right.offsets[column + 1]) - own.start);
                }
            }
            if (left.lower && lanes.tally(ends).all > 0) width = 0;
            lanes.found[lanes.lane] = own;
            lanes.meet();
            for (int turn = 0; lanes.any(own.length > 0 && lanes.lane >= turn); turn += Lanes::ahead)
                least = std::min(least, lanes.add(table, right, lanes.found + turn));
        }
        return least;
    }
};

/// Only enqueues. Tables have so many slots, and right rows that mean length.
template <class T, class Into>
void run_on_gpu(Device& device, const Rows<T, Into>& rows, int slots, double right_row_length);

}  // namespace krylith::numeric
