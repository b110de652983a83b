#pragma once

// Rows and columns are numbered here by their place in the order of elimination.

#include "device/kernel.hpp"

namespace krylith::ilu {

template <class V>
struct Rows {
    Index* offsets;
    LocalIndex* columns;
    V* values;
};

/// How the block that is factored comes from the matrix. A null scaling stands for ones.
struct Arrangement {
    const LocalIndex* equations;  ///< the matrix's row at each place
    const LocalIndex* unknowns;   ///< and its column
    const double* row_scaling;
    const double* column_scaling;

    [[nodiscard]] KRYLITH_HD double of_row(LocalIndex row) const {
        return row_scaling != nullptr ? row_scaling[row] : 1;
    }
    [[nodiscard]] KRYLITH_HD double of_column(LocalIndex column) const {
        return column_scaling != nullptr ? column_scaling[column] : 1;
    }
};

/// places[unknowns[i]] = i
struct FindPlaces {
    const LocalIndex* unknowns;
    LocalIndex* places;
    KRYLITH_HD void operator()(Index i) const { places[unknowns[i]] = static_cast<LocalIndex>(i); }
};

/// The lower half of the key of a diagonal entry that the matrix lacks.
inline constexpr std::uint32_t absent = 0xffffffffU;

/// Counts each row's entries into `offsets` or, given `keys`, lists them: the new column in the upper half,
/// and the position within the matrix's row in the lower.
struct ListEntries {
    const Index* source_offsets;
    const LocalIndex* source_columns;
    const LocalIndex* equations;
    const LocalIndex* places;
    Index rows;
    Index* offsets;
    std::uint64_t* keys;

    KRYLITH_HD void operator()(Index i) const {
        const Index first = source_offsets[equations[i]];
        Index count = 0;
        const auto list = [&](Index column, Index position) {
            if (keys != nullptr) keys[offsets[i] + count] = static_cast<std::uint64_t>(column << 32U | position);
            ++count;
        };
        bool has_diagonal = false;
        for (Index k = first; k < source_offsets[equations[i] + 1] && source_columns[k] < rows; ++k) {
            has_diagonal = has_diagonal || places[source_columns[k]] == i;
            list(places[source_columns[k]], k - first);
        }
        if (!has_diagonal) list(i, absent);
        if (keys == nullptr) offsets[i] = count;
    }
};

template <class T>
struct FillBlock {
    Rows<T> source;
    Arrangement arrangement;
    const std::uint64_t* keys;
    Rows<T> block;
    Index* diagonals;

    KRYLITH_HD void operator()(Index i) const {
        const LocalIndex row = arrangement.equations[i];
        for (Index k = block.offsets[i]; k < block.offsets[i + 1]; ++k) {
            const auto position = static_cast<std::uint32_t>(keys[k]);
            const Index from = source.offsets[row] + position;
            block.columns[k] = static_cast<LocalIndex>(keys[k] >> 32U);
            block.values[k] = position == absent ? T{0}
                                                 : source.values[from] * arrangement.of_row(row) *
                                                       arrangement.of_column(source.columns[from]);
            if (block.columns[k] == i) diagonals[i] = k;
        }
    }
};

/// Turns a row of the block into one of L, D and D U, where L and U have unit diagonals.
template <class T>
struct Eliminate {
    Rows<T> block;
    const Index* diagonals;
    double shift;  ///< the fraction by which the diagonal is enlarged first
    bool* lost_signs;

    KRYLITH_HD void operator()(Index i) const {
        const Index diagonal = diagonals[i];
        const T given = block.values[diagonal];
        double largest = 0;
        for (Index k = block.offsets[i]; k < block.offsets[i + 1]; ++k) raise_to(largest, magnitude(block.values[k]));
        block.values[diagonal] = given * (1 + shift);
        for (Index k = block.offsets[i]; k < diagonal; ++k) subtract_row(k, block.offsets[i + 1]);

        // A pivot as large as its row changes the product in one entry, and lets nothing grow.
        const T pivot = block.values[diagonal];
        const double noise_level = 1e-14 * largest;
        const bool small = !is_finite(pivot) || magnitude(pivot) <= std::fmax(1e-8 * magnitude(given), noise_level);
        if (small) block.values[diagonal] = (real(given) < 0 ? -1 : 1) * (largest > 0 ? largest : 1);
        lost_signs[i] = magnitude(given) > noise_level && (small || (real(pivot) < 0) != (real(given) < 0));
    }

    /// Eliminates entry k from the row that ends at `end`. It walks the shorter row and searches the longer.
    KRYLITH_HD void subtract_row(Index k, Index end) const {
        const LocalIndex above = block.columns[k];
        const Index first_above = diagonals[above] + 1;
        const Index end_above = block.offsets[above + 1];
        const T multiplier = block.values[k] / block.values[first_above - 1];
        block.values[k] = multiplier;
        if (end_above - first_above < end - k) {
            for (Index from = first_above; from < end_above; ++from) {
                const Index to = find(block.columns[from], k + 1, end);
                if (to >= 0) block.values[to] -= multiplier * block.values[from];
            }
            return;
        }
        for (Index to = k + 1; to < end; ++to) {
            const Index from = find(block.columns[to], first_above, end_above);
            if (from >= 0) block.values[to] -= multiplier * block.values[from];
        }
    }

    [[nodiscard]] KRYLITH_HD Index find(LocalIndex column, Index first, Index end) const {
        while (first < end) {
            const Index middle = first + (end - first) / 2;
            if (block.columns[middle] == column) return middle;
            if (block.columns[middle] < column) {
                first = middle + 1;
            } else {
                end = middle;
            }
        }
        return -1;
    }
};

struct CountTrue {
    using Sums = double;
    const bool* flags;
    KRYLITH_HD void operator()(Index i, Sums& count) const { count += flags[i] ? 1 : 0; }
};

/// The positive diagonal entries less the negative ones.
template <class T>
struct SumSigns {
    using Sums = double;
    const T* diagonal;
    KRYLITH_HD void operator()(Index i, Sums& sum) const { sum += (real(diagonal[i]) > 0) - (real(diagonal[i]) < 0); }
};

struct CountTriangles {
    const Index* offsets;
    const Index* diagonals;
    Index* lower;
    Index* upper;
    KRYLITH_HD void operator()(Index i) const {
        lower[i] = diagonals[i] - offsets[i];
        upper[i] = offsets[i + 1] - diagonals[i] - 1;
    }
};

/// Stores L, U and D⁻¹ apart, so that a sweep reads only what it needs.
template <class S>
struct SplitFactors {
    Rows<Wide<S>> block;
    const Index* diagonals;
    double sign;  ///< that all pivots are to have, or 0 for their own
    Rows<S> lower;
    Rows<S> upper;
    Wide<S>* inverse_pivots;

    KRYLITH_HD void operator()(Index i) const {
        const Wide<S> pivot = block.values[diagonals[i]];
        const auto copy = [&](Index from, const Rows<S>& to, Wide<S> divisor) {
            for (Index k = to.offsets[i]; k < to.offsets[i + 1]; ++k, ++from) {
                to.columns[k] = block.columns[from];
                to.values[k] = static_cast<S>(block.values[from] / divisor);
            }
        };
        copy(block.offsets[i], lower, 1);
        copy(diagonals[i] + 1, upper, pivot);
        inverse_pivots[i] = sign != 0 ? Wide<S>{sign / magnitude(pivot)} : Wide<S>{1} / pivot;
    }
};

template <class S>
KRYLITH_HD Wide<S> row_times(const Rows<S>& rows, Index i, const S* x) {
    Wide<S> sum = 0;
    for (Index k = rows.offsets[i]; k < rows.offsets[i + 1]; ++k)
        sum += widen(rows.values[k]) * widen(x[rows.columns[k]]);
    return sum;
}

/// A row of work = L⁻¹ x
template <class S>
struct Forward {
    Rows<S> lower;
    Arrangement arrangement;
    const S* x;
    S* work;
    KRYLITH_HD void operator()(Index i) const {
        const LocalIndex row = arrangement.equations[i];
        work[i] = static_cast<S>(widen(x[row]) * arrangement.of_row(row) - row_times(lower, i, work));
    }
};

/// A row of y = U⁻¹ D⁻¹ work
template <class S>
struct Backward {
    Rows<S> upper;
    const Wide<S>* inverse_pivots;
    Arrangement arrangement;
    S* work;
    S* y;
    KRYLITH_HD void operator()(Index i) const {
        const LocalIndex column = arrangement.unknowns[i];
        const Wide<S> solved = widen(work[i]) * inverse_pivots[i] - row_times(upper, i, work);
        work[i] = static_cast<S>(solved);
        y[column] = static_cast<S>(solved * arrangement.of_column(column));
    }
};

template <class Row>
struct WideLevel {
    Row row;
    Index first;
    KRYLITH_HD void operator()(Index i) const { row(first + i); }
};

/// Levels so narrow that a meeting between them costs less than a launch.
template <class Row>
struct NarrowLevels {
    Row row;
    const LocalIndex* starts;
    int count;
    bool backwards;

    KRYLITH_HD void operator()(Team team) const {
        for (int step = 0; step < count; ++step) {
            const int level = backwards ? count - 1 - step : step;
            team.share(starts[level], starts[level + 1], [&](int i) { row(i); });
        }
    }
};

}  // namespace krylith::ilu
