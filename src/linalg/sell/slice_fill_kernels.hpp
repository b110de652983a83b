#pragma once

// Kernels that write the entries of a SELL matrix. They run over all rows up to the end of the last slice. With four
// lanes to a row, a warp reads whole sectors of eight CSR rows, and writes whole sectors of their slice.

#include <algorithm>

#include "device/csr_view.hpp"
#include "device/row_lanes.hpp"
#include "linalg/scaling.hpp"
#include "linalg/sell/stored_rows.hpp"

namespace krylith {

/// Calls copy(to, first, length) for the row's entries, and with no length for a lane that is all padding.
template <class Copy>
KRYLITH_HD void copy_row(const StoredRows& stored, const Index* offsets, Index row, const Copy& copy) {
    const Index first = offsets[std::min(row, stored.rows)];
    const auto length = static_cast<int>(offsets[std::min(row + 1, stored.rows)] - first);
    const bool apart = !stored.in_slice(row);
    StoredRow to = stored.lane(row);
    for (bool is_lane = true;; is_lane = false) {
        copy(to, first, is_lane && apart ? 0 : length);
        if (!is_lane || !apart || row >= stored.rows) return;
        to = stored.entries(row);
    }
}

/// Over the lanes of the rows. Padding names the start of the slice's first page.
struct FillColumns {
    RowLanes lanes;
    const Index* offsets;
    const LocalIndex* columns;
    StoredRows stored;
    bool free_pages;  ///< as they were planned

    KRYLITH_HD void operator()(Index element) const {
        copy_row(stored, offsets, lanes.row(element), [&](const StoredRow& to, Index first, int length) {
            const LocalIndex* from = columns + first;
            if (to.is_coded()) return encode(to, from, length, lanes.lane(element));
            if (to.layout != SliceLayout::long_row) return;
            in_batches<4>(
                lanes.lane(element), length, lanes.count(), [&](int k) { return from[k]; },
                [&](int k, LocalIndex column) { to.indices[k] = column; });
        });
    }

    KRYLITH_HD void encode(const StoredRow& to, const LocalIndex* from, int length, int lane) const {
        struct Pair {
            LocalIndex lower;
            LocalIndex upper;
        };
        const ColumnCode& code = to.code;
        const int in_word = code.run << code.halves;
        const auto column = [&](int k) { return k < length ? from[k] : -1; };
        LocalIndex starts[Slice::leading_count] = {to.page_starts[0]};
        const bool looks_up = free_pages && code.halves == 1;
        for (int page = 1; page < Slice::leading_count && looks_up; ++page) starts[page] = to.page_starts[page];
        const auto bits = [&](LocalIndex given) {
            auto found = static_cast<std::uint32_t>(given - starts[0]);
            if (looks_up) {
                for (int page = Slice::leading_count - 1; page >= 0; --page) {
                    const auto place = static_cast<std::uint32_t>(given - starts[page]);
                    found = place < 1U << Slice::page_bits ? page << Slice::page_bits | place : found;
                }
            }
            return given < 0 ? 0 : found;
        };
        in_batches<4>(
            lane * in_word, to.width, lanes.count() * in_word,
            [&](int k) {
                return Pair{column(k), code.halves == 1 ? column(k + code.run) : -1};
            },
            [&](int k, Pair pair) {
                to.indices[code.word(k)] = static_cast<LocalIndex>(bits(pair.lower) | bits(pair.upper) << 16U);
            });
    }
};

/// Over the lanes of the rows of the matrix that the pattern was made for.
template <class S>
struct FillValues {
    using T = Wide<S>;
    RowLanes lanes;
    CsrView<T> csr;
    double factor;
    StoredRows stored;
    S* values;

    KRYLITH_HD void operator()(Index element) const {
        copy_row(stored, csr.offsets, lanes.row(element), [&](const StoredRow& to, Index first, int length) {
            const bool has_gaps = to.layout == SliceLayout::diagonals && length < to.width;
            const T* from = csr.values + first;
            S* places = values + to.first_value;
            in_batches(
                lanes.lane(element), to.width, lanes.count(),
                [&](int k) {
                    const int entry = has_gaps ? on_diagonal(to, k, csr.columns + first, length) : k;
                    return entry < length ? from[entry] : T{0};
                },
                [&](int k, T value) { places[k * to.step] = static_cast<S>(factor * value); });
        });
    }

    /// Which of a row's entries lies on the slice's diagonal k; `length` if none does.
    KRYLITH_HD static int on_diagonal(const StoredRow& to, int k, const LocalIndex* columns, int length) {
        const LocalIndex offset = to.indices[k];
        for (int low = std::max(0, k - (to.width - length)), high = std::min(k + 1, length); low < high;) {
            const int middle = (low + high) / 2;
            const LocalIndex found = columns[middle] - to.row;
            if (found == offset) return middle;
            found < offset ? low = middle + 1 : high = middle;
        }
        return length;
    }
};

/// Over the rows of another matrix, which may lack entries. Also finds whether one of its entries has no place.
template <class T>
struct RefillValues {
    using Maxima = double;
    CsrView<T> csr;
    StoredRows stored;
    T* values;

    KRYLITH_HD void operator()(Index row, Maxima& left_over) const {
        copy_row(stored, csr.offsets, row, [&](const StoredRow& to, Index next, int length) {
            const Index end = next + length;
            const bool diagonals = to.layout == SliceLayout::diagonals;
            for (Index k = 0; k < to.width; ++k) {
                const bool present = next < end && (diagonals ? csr.columns[next] - to.row == to.indices[k]
                                                              : csr.columns[next] == to.column(k));
                values[to.position(k)] = present ? csr.values[next++] : T{0};
            }
            if (next < end) left_over = 1;
        });
    }
};

template <class S>
KRYLITH_HD void clear_lane(const StoredRow& lane, S* values) {
    for (Index k = 0; k < lane.width; ++k) values[lane.position(k)] = 0;
}

/// Over rows. Scales the columns and stores the result as S. If asked to, it keeps what rounding took from each row's
/// sum. A discretised differential operator nearly annihilates constants, and would otherwise stop doing so.
/// A loss that is more than rounding to the diagonal entry comes from columns in other units, and is let go.
template <class S>
struct ScaleColumns {
    using T = Wide<S>;
    using Maxima = double;  ///< the largest loss
    StoredRows stored;
    const T* values;
    const T* scaling;
    S* scaled;
    S* row_sum_loss;

    KRYLITH_HD void operator()(Index row, Maxima& largest) const {
        const auto pad = [&](const StoredRow& lane) { clear_lane(lane, scaled); };
        stored.visit(row, pad, [&](const StoredRow& entries) {
            T loss = 0;
            double diagonal = 0;
            entries.each(values, [&](int k, LocalIndex column, T value) {
                if (scaling != nullptr) value *= scaling[column];
                scaled[entries.position(k)] = static_cast<S>(value);
                loss += value - widen(static_cast<S>(value));
                if (column == entries.row) diagonal += std::fabs(real(value));
            });
            if (row_sum_loss == nullptr) return;
            if (!(std::fabs(real(loss)) <= 4 * epsilon<S> * diagonal)) loss = 0;
            // The real part alone, so that a Hermitian matrix stays so.
            row_sum_loss[row] = from_parts<S>(real(loss), 0);
            raise_to(largest, std::fabs(real(loss)));
        });
    }
};

/// Over rows. The factors of the columns go on with those of the ghosts.
template <class T>
struct ScaleRowsAndColumns {
    StoredRows stored;
    const T* values;
    Scaling scaling;
    T* scaled;

    KRYLITH_HD void operator()(Index i) const {
        const auto pad = [&](const StoredRow& lane) { clear_lane(lane, scaled); };
        stored.visit(i, pad, [&](const StoredRow& entries) {
            const double row = scaling.rows[i];
            entries.each(values, [&](int k, LocalIndex j, T value) {
                const double column = scaling.columns[j];
                const double both = row * column;  // so that an entry and its mirror image are rounded alike
                T result = std::isfinite(both) ? value * both : value * row * column;
                if (row == 0 && j == i) result = scaling.fixed_diagonal;
                scaled[entries.position(k)] = value == T{0} ? T{0} : result;
            });
        });
    }
};

}  // namespace krylith
