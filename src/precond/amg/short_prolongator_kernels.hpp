#pragma once

#include "device/atomics.hpp"
#include "precond/amg/coarsening_kernels.hpp"
#include "precond/amg/packed_entry.hpp"
#include "precond/amg/row_table.hpp"

namespace krylith::amg {

/// A GPU's thread loads 16 bytes of it at once.
template <class X>
struct alignas(16) Four {
    X of[4];
};

inline constexpr LocalIndex no_column = -1;

/// Rows with room for the same number of entries, in planes of four. A row's entries come first, by rising columns.
template <class T>
struct ShortRows {
    int planes;
    Index plane_rows;
    Four<LocalIndex>* columns;
    Four<T>* values;
};

/// The global number of each row's aggregate.
struct NumberAggregates {
    const LocalIndex* aggregates;
    LocalIndex first;
    LocalIndex* numbers;
    KRYLITH_HD void operator()(Index row) const {
        numbers[row] = aggregates[row] < 0 ? no_column : first + aggregates[row];
    }
};

/// Over rows: (I - ω W A) T. Weak couplings count for the row's own aggregate. If the row is too long, it loses its
/// smallest other entries but keeps its sum, so constants are still interpolated exactly. A hub keeps its row of T,
/// since each of its neighbours would inherit its whole row in A P.
template <class T>
struct SmoothAndCut {
    using Sum = T;
    StoredMatrix<T> a;
    const T* weights;
    const LocalIndex* aggregates;  ///< global, of rows and ghosts
    Index hub_length;
    ShortRows<T> p;
    Index* lengths;
    bool rounds;  ///< to what a PackedEntry holds, so that a row's sum of one stays one

    template <class Table>
    KRYLITH_HD void operator()(Index row, Table& table) const {
        constexpr int count = 8;
        const StoredRow entries = a.rows.entries(row);
        const LocalIndex own = aggregates[row];
        const T factor = -prolongator_damping / sweep_damping * weights[row];
        const RowSizes<T> sizes(a, entries);
        const int smoothed = sizes.length > hub_length || sizes.is_dominant() ? 0 : entries.width;
        table.add(own, T{1});
        T lumped = 0;
        for (int first = 0; first < smoothed; first += count) {
            EntryBatch<T, count> batch(entries, a.values, first);
            KRYLITH_UNROLL
            for (LocalIndex& column : batch.columns) column = aggregates[column];
            KRYLITH_UNROLL
            for (int k = 0; k < count; ++k) {
                const LocalIndex column = batch.columns[k];
                const T term = factor * batch.values[k];
                if (column == own || !sizes.is_strong(batch.values[k]) ||
                    (column != no_column && !table.add(column, term)))
                    lumped += term;
            }
        }
        table.sum(0) += lumped;
        if (own == no_column) remove(table, 0);
        if (table.length > 4 * p.planes) cut(table);
        if constexpr (!is_complex<T>) {
            if (rounds && table.length > 0) round_entries(table);
        }
        lengths[row] = table.length;
        store(table, row);
    }

private:
    template <class Table>
    KRYLITH_HD static void remove(Table& table, int place) {
        table.column(place) = table.column(--table.length);
        table.sum(place) = table.sum(table.length);
    }

    template <class Table>
    KRYLITH_HD void cut(Table& table) const {
        T lost = 0;
        while (table.length > 4 * p.planes) {
            int smallest = 1;
            for (int k = 2; k < table.length; ++k)
                smallest = squared(table.sum(k)) < squared(table.sum(smallest)) ? k : smallest;
            lost += table.sum(smallest);
            remove(table, smallest);
        }
        T kept = 0;
        for (int k = 0; k < table.length; ++k) kept += table.sum(k);
        // All entries share the loss, unless they nearly cancel.
        if (squared(kept) > squared(lost)) {
            const T factor = T{1} + lost / kept;
            for (int k = 0; k < table.length; ++k) table.sum(k) *= factor;
        } else {
            table.sum(0) += lost;
        }
    }

    template <class Table>
    KRYLITH_HD static void round_entries(Table& table) {
        for (int k = 1; k < table.length; ++k) {
            const double rounded = PackedEntry::rounded(table.sum(k));
            table.sum(0) += table.sum(k) - rounded;
            table.sum(k) = rounded;
        }
        table.sum(0) = PackedEntry::rounded(table.sum(0));
    }

    template <class Table>
    KRYLITH_HD void store(Table& table, Index row) const {
        for (int k = 1; k < table.length; ++k) {
            const LocalIndex column = table.column(k);
            const T sum = table.sum(k);
            int place = k;
            for (; place > 0 && table.column(place - 1) > column; --place) {
                table.column(place) = table.column(place - 1);
                table.sum(place) = table.sum(place - 1);
            }
            table.column(place) = column;
            table.sum(place) = sum;
        }
        for (int plane = 0; plane < p.planes; ++plane) {
            Four<LocalIndex> columns;
            Four<T> values;
            KRYLITH_UNROLL
            for (int k = 0; k < 4; ++k) {
                const bool present = 4 * plane + k < table.length;
                columns.of[k] = present ? table.column(4 * plane + k) : no_column;
                values.of[k] = present ? table.sum(4 * plane + k) : T{0};
            }
            p.columns[plane * p.plane_rows + row] = columns;
            p.values[plane * p.plane_rows + row] = values;
        }
    }
};

/// Over ghosts: adds their entries in one plane.
struct MeasureShortRows {
    const Four<LocalIndex>* columns;
    bool first;
    Index* lengths;

    KRYLITH_HD void operator()(Index row) const {
        Index length = first ? 0 : lengths[row];
        for (const LocalIndex column : columns[row].of) length += column == no_column ? 0 : 1;
        lengths[row] = length;
    }
};

/// Over four elements for each row.
template <class T>
struct ShortRowsToCsr {
    ShortRows<T> from;
    CsrView<T> to;

    KRYLITH_HD void operator()(Index element) const {
        const Index row = element / 4;
        const Index first = to.offsets[row] + element % 4;
        for (int plane = 0; plane < from.planes; ++plane) {
            const LocalIndex column = from.columns[plane * from.plane_rows + row].of[element % 4];
            const T value = from.values[plane * from.plane_rows + row].of[element % 4];
            if (column == no_column) return;
            to.columns[first + 4 * plane] = column;
            to.values[first + 4 * plane] = value;
        }
    }
};

/// Zeros of A make no entries.
template <class T>
struct HalfProduct {
    StoredMatrix<T> a;
    ShortRows<T> p;

    /// False if the row is too long for a single thread.
    template <class Table>
    KRYLITH_HD bool make(Index row, Table& table) const {
        constexpr int widest = 256;
        constexpr int count =
            std::is_same_v<decltype(table.sums), void*> ? 4 : 2;  // more would leave few threads resident
        const StoredRow entries = a.rows.entries(row);
        bool fits = entries.width <= widest;
        for (int first = 0; first < entries.width && fits; first += count) {
            const EntryBatch<T, count> batch(entries, a.values, first);
            for (int plane = 0; plane < p.planes; ++plane) {
                Four<LocalIndex> columns[count];
                Four<T> values[count];
                KRYLITH_UNROLL
                for (int k = 0; k < count; ++k) {
                    columns[k] = p.columns[plane * p.plane_rows + batch.columns[k]];
                    values[k] = p.values[plane * p.plane_rows + batch.columns[k]];
                }
                KRYLITH_UNROLL
                for (int k = 0; k < count; ++k) {
                    KRYLITH_UNROLL
                    for (int l = 0; l < 4; ++l) {
                        if (batch.values[k] == T{0} || columns[k].of[l] == no_column) break;
                        fits &= table.add(columns[k].of[l], batch.values[k] * values[k].of[l]);
                    }
                }
            }
        }
        return fits;
    }
};

struct HalfProductTally {
    double longest;  ///< of the rows that fit
    Index others;
};

/// Over rows. Those that do not fit are listed, in any order, and get no length.
template <class T>
struct CountHalfProduct {
    using Sum = void;
    HalfProduct<T> product;
    Index* lengths;
    HalfProductTally* tally;
    LocalIndex* others;

    template <class Table>
    KRYLITH_HD void operator()(Index row, Table& table) const {
        if (product.make(row, table)) {
            lengths[row] = table.length;
            raise_shared(&tally->longest, table.length);
        } else {
            others[take_ticket(&tally->others)] = static_cast<LocalIndex>(row);
        }
    }
};

template <class T>
struct FillHalfProduct {
    using Sum = T;
    HalfProduct<T> product;
    CsrView<T> result;

    template <class Table>
    KRYLITH_HD void operator()(Index row, Table& table) const {
        if (!product.make(row, table)) table.length = 0;
    }
};

/// Over the rows of `from`, which are those listed in `rows`. While `to` has no offsets, only gives their lengths.
template <class T>
struct PlaceRows {
    CsrView<T> from;
    const LocalIndex* rows;
    Index* lengths;
    CsrView<T> to;

    KRYLITH_HD void operator()(Index i) const {
        const Index first = from.offsets[i];
        const Index length = from.offsets[i + 1] - first;
        if (to.offsets == nullptr) {
            lengths[rows[i]] = length;
            return;
        }
        for (Index k = 0; k < length; ++k) {
            to.columns[to.offsets[rows[i]] + k] = from.columns[first + k];
            to.values[to.offsets[rows[i]] + k] = from.values[first + k];
        }
    }
};

}  // namespace krylith::amg
