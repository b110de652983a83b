#pragma once

#include "linalg/distributed/emit_kernels.hpp"
#include "precond/classical/largest.hpp"

namespace krylith::classical {

inline constexpr int most_inverse_entries = 12;

/// Rows with global columns that rise. A hub's is left empty.
template <class T>
struct RisingRows {
    CsrView<T> a;
    const LocalIndex* numbers;
    Index hub_length;

    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        const Index first = a.offsets[row];
        const Index end = a.offsets[row + 1];
        if (end - first > hub_length) return;
        // The ghosts of lower ranks stand behind the rank's own columns.
        for (const bool below : {true, false}) {
            for (Index k = first; k < end; ++k) {
                const LocalIndex number = numbers[a.columns[k]];
                if ((number < numbers[0]) == below) emit(number, a.values[k]);
            }
        }
    }
};

/// Row i of M is the combination of a few rows of A that comes nearest to the i-th unit vector. These are the few: its
/// own, and those of its largest entries' columns. A hub, or a row without a Jacobi weight, has only that weight.
template <class T>
struct InversePattern {
    CsrView<T> a;
    const Index* offsets;  ///< of the same rows and those of the ghosts
    const T* weights;
    Index hub_length;
    int most_entries;

    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        const Index first = a.offsets[row];
        const Index end = a.offsets[row + 1];
        Largest<most_inverse_entries> pattern(most_entries);
        for (Index k = first; k < end && end - first <= hub_length && !(weights[row] == T{0}); ++k) {
            const LocalIndex column = a.columns[k];
            const double size = column == row ? HUGE_VAL : magnitude(a.values[k]);
            if (size > 0 && offsets[column + 1] - offsets[column] <= hub_length) pattern.offer(k - first, size);
        }
        if (pattern.count < 2) return emit(row, weights[row]);
        for (int i = 0; i < pattern.count; ++i) emit(a.columns[first + pattern.places[i]], T{0});
    }
};

/// The normal equations of some consecutive rows of M. Equation i has its terms up to the diagonal, and then its right
/// side. A row with a single entry has its value already.
template <class T>
struct NormalEquations {
    CsrView<T> m;
    Index first_row;
    int terms;  ///< that there is room for in each row
    T* values;

    [[nodiscard]] KRYLITH_HD static int terms_before(int i) { return i * (i + 3) / 2; }
    [[nodiscard]] KRYLITH_HD T* equation(Index row, int i) const {
        return values + (row - first_row) * terms + terms_before(i);
    }
    [[nodiscard]] KRYLITH_HD int unknowns(Index row) const {
        const auto count = static_cast<int>(m.offsets[row + 1] - m.offsets[row]);
        return count > 1 ? count : 0;
    }
};

/// Over the terms. Each walks two rows of A, which on a coarse level are too long for one thread to walk them all.
template <class T>
struct FormNormalEquations {
    NormalEquations<T> equations;
    CsrView<T> rising;   ///< the rows of A and those of its ghosts, with columns in one order
    Index first_column;  ///< that of this rank's first row

    /// Of the first row's conjugate with the second.
    [[nodiscard]] KRYLITH_HD T inner_product(Index one, Index other) const {
        T sum = 0;
        Index k = rising.offsets[one];
        Index l = rising.offsets[other];
        for (const Index k_end = rising.offsets[one + 1], l_end = rising.offsets[other + 1]; k < k_end && l < l_end;) {
            const LocalIndex left = rising.columns[k];
            const LocalIndex right = rising.columns[l];
            if (left == right) sum += conjugate(rising.values[k]) * rising.values[l];
            k += left <= right ? 1 : 0;
            l += right <= left ? 1 : 0;
        }
        return sum;
    }

    [[nodiscard]] KRYLITH_HD T entry(Index row, Index column) const {
        for (Index k = rising.offsets[row], end = rising.offsets[row + 1]; k < end; ++k) {
            if (rising.columns[k] == column) return rising.values[k];
        }
        return T{0};
    }

    KRYLITH_HD void operator()(Index element) const {
        const Index row = equations.first_row + element / equations.terms;
        int i = 0;
        auto j = static_cast<int>(element % equations.terms);
        for (; j > i + 1; ++i) j -= i + 2;
        if (i >= equations.unknowns(row)) return;
        const LocalIndex* rows = equations.m.columns + equations.m.offsets[row];
        equations.values[element] =
            j <= i ? inner_product(rows[i], rows[j]) : conjugate(entry(rows[i], first_column + row));
    }
};

/// Over the rows, by Cholesky's factors. A row of A that depends on those before it gets no weight.
template <class T>
struct SolveNormalEquations {
    NormalEquations<T> equations;

    KRYLITH_HD void operator()(Index element) const {
        constexpr double dependent = 1e-10;
        const Index row = equations.first_row + element;
        const int count = equations.unknowns(row);
        T x[most_inverse_entries] = {};
        double inverse_pivots[most_inverse_entries] = {};
        for (int i = 0; i < count; ++i) {
            T* own = equations.equation(row, i);
            const double norm = real(own[i]);
            double pivot = norm;
            x[i] = own[i + 1];
            for (int j = 0; j < i; ++j) {
                const T* earlier = equations.equation(row, j);
                T sum = own[j];
                for (int k = 0; k < j; ++k) sum -= own[k] * conjugate(earlier[k]);
                own[j] = sum * inverse_pivots[j];
                pivot -= squared(own[j]);
                x[i] -= own[j] * x[j];
            }
            inverse_pivots[i] = pivot > dependent * norm ? 1 / std::sqrt(pivot) : 0;
            x[i] = x[i] * inverse_pivots[i];
        }
        for (int i = count - 1; i >= 0; --i) {
            const T* own = equations.equation(row, i);
            x[i] = x[i] * inverse_pivots[i];
            for (int j = 0; j < i; ++j) x[j] -= conjugate(own[j]) * x[i];
            equations.m.values[equations.m.offsets[row] + i] = x[i];
        }
    }
};

}  // namespace krylith::classical
