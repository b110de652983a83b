#pragma once

#include "linalg/sell/stored_rows.hpp"

namespace krylith {

template <class T>
struct RowTotals {
    T diagonal = 0;
    T sum = 0;
    double others = 0;           ///< the sum of the magnitudes off the diagonal
    double largest = 0;          ///< of those
    double smallest = HUGE_VAL;  ///< of those that are not zero

    KRYLITH_HD RowTotals(const StoredRow& entries, const T* values) {
        entries.each(values, [&](int, LocalIndex column, T value) {
            sum += value;
            if (column == entries.row) {
                diagonal += value;  // padding may name the diagonal too
            } else {
                others += magnitude(value);
                raise_to(largest, magnitude(value));
                if (magnitude(value) > 0) smallest = std::fmin(smallest, magnitude(value));
            }
        });
    }
};

template <class T>
struct ClassifyRows {
    struct Sums {
        double weak;
        double dominant;
        double balanced;
        double shifted;
        double empty;
        double heavy;
        double damped;
        double opposed;
        double coupled;
        double leak;
        double barriers;
        double barrier_digits;
    };
    /// Beside a row's largest coupling.
    static constexpr double tiny = 1e-5;
    StoredRows stored;
    const T* values;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const RowTotals<T> row(stored.entries(i), values);
        const double size = magnitude(row.diagonal);
        const double excess = size > 0 ? real(row.sum / row.diagonal) : 0;
        const bool balanced = magnitude(row.sum) < 0.02 * size && row.others < 10 * size;
        sums.weak += size <= 0.01 * row.largest ? 1 : 0;
        sums.dominant += row.others < 0.98 * size ? 1 : 0;
        sums.balanced += balanced ? 1 : 0;
        sums.shifted += balanced && excess < -1e-5 ? 1 : 0;
        sums.empty += size + row.others == 0 ? 1 : 0;
        sums.heavy += row.others > 1.8 * size ? 1 : 0;
        sums.damped += excess > 0.02 ? 1 : 0;
        if (row.others == 0) return;
        const bool sum_shows_signs = size > 0 && row.others > 1e-12 * size;  // or else it has lost them to rounding
        const double of_own_sign = sum_shows_signs ? (row.others + size * (excess - 1)) / 2 : 0;
        sums.opposed += of_own_sign > 0.1 * row.others ? 1 : 0;
        // A still smaller coupling is the rounding of a zero.
        const bool has_tiny = row.smallest < tiny * row.largest && row.largest < 2e14 * row.smallest;
        if (balanced && has_tiny && (of_own_sign < 0.01 * row.others || are_many_tiny(i, row.largest))) {
            sums.barriers += 1;
            sums.barrier_digits += std::log10(row.largest / row.smallest);
        }
        sums.coupled += 1;
        const double leak = is_complex<T> ? magnitude(row.sum) / size : std::fabs(excess);
        sums.leak += magnitude(row.sum) < size ? leak : 1;
    }

    /// Where the couplings have both signs, as on an irregular mesh, one or two of a long row come near zero by chance.
    /// A barrier cuts a good part of them.
    [[nodiscard]] KRYLITH_HD bool are_many_tiny(Index i, double largest) const {
        const StoredRow entries = stored.entries(i);
        int all = 0;
        int tiny_ones = 0;
        entries.each(values, [&](int, LocalIndex column, T value) {
            if (column == entries.row || magnitude(value) == 0) return;
            ++all;
            tiny_ones += magnitude(value) < tiny * largest ? 1 : 0;
        });
        return 12 * tiny_ones > all;
    }
};

}  // namespace krylith
