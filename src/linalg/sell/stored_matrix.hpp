#pragma once

// How a set-up's kernel reads a SELL matrix, one row to a thread. Unlike CSR, that is coalesced on a GPU.

#include "linalg/sell/slice_entry_kernels.hpp"

/// A GPU keeps a small array in registers only if all loops over it are unrolled.
#ifdef __CUDA_ARCH__
#define KRYLITH_UNROLL _Pragma("unroll")
#else
#define KRYLITH_UNROLL
#endif

namespace krylith {

/// Consecutive entries of a row, whose loads are all under way together. Padding has a zero in a valid column.
template <class T, int Count>
struct EntryBatch {
    LocalIndex columns[Count];
    T values[Count];

    KRYLITH_HD EntryBatch(const StoredRow& row, const T* all_values, int first) {
        const auto load = [&](const auto& column) {
            KRYLITH_UNROLL
            for (int k = 0; k < Count; ++k) {
                const int held = std::min(first + k, row.width - 1);
                columns[k] = column(held);
                values[k] = all_values[row.position(held)];
                if (held < first + k) values[k] = T{0};
            }
        };
        // The layout is asked for once, since a branch would keep the loads apart.
        if (row.layout == SliceLayout::diagonals) {
            load([&](int k) { return column_on_diagonal(row.row, row.indices[k], row.column_count); });
        } else if (row.layout == SliceLayout::long_row) {
            load([&](int k) { return row.indices[k]; });
        } else {
            load([&](int k) { return row.code.column(k, row.indices[row.code.word(k)], row.page_starts); });
        }
    }
};

template <class T>
struct StoredMatrix {
    StoredRows rows;
    const T* values;

    template <class Matrix>
    static StoredMatrix of(const Matrix& a) {
        return {a.pattern().stored_rows(), a.values()};
    }

    /// Calls visit(column, value), by rising columns.
    template <class Visit>
    KRYLITH_HD void each_nonzero(const StoredRow& row, const Visit& visit) const {
        constexpr int count = 8;
        for (int first = 0; first < row.width; first += count) {
            const EntryBatch<T, count> batch(row, values, first);
            KRYLITH_UNROLL
            for (int k = 0; k < count; ++k) {
                if (batch.values[k] != T{0}) visit(batch.columns[k], batch.values[k]);
            }
        }
    }

    template <class Visit>
    KRYLITH_HD void each_column(Index row, const Visit& visit) const {
        each_nonzero(rows.entries(row), [&](LocalIndex column, T /*value*/) { visit(column); });
    }
};

}  // namespace krylith
