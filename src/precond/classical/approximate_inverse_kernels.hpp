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

/// Row i of M: the combination of a few rows of A that comes nearest to the i-th unit vector, by the normal equations.
/// They are its own, and those of its largest entries' columns.
template <class T>
struct InverseRows {
    CsrView<T> a;
    CsrView<T> rising;  ///< the same rows and those of the ghosts, with columns in one order
    Index first_row;    ///< in those columns
    const T* weights;   ///< of a Jacobi sweep, which serves a hub
    Index hub_length;
    int most_entries;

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

    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        const Index first = a.offsets[row];
        const Index end = a.offsets[row + 1];
        if (end - first > hub_length || weights[row] == T{0}) return emit(row, weights[row]);
        Largest<most_inverse_entries> pattern(most_entries);
        for (Index k = first; k < end; ++k) {
            const LocalIndex column = a.columns[k];
            const double size = column == row ? HUGE_VAL : magnitude(a.values[k]);
            if (size > 0 && rising.offsets[column + 1] - rising.offsets[column] <= hub_length)
                pattern.offer(k - first, size);
        }
        int* rows = pattern.places;
        for (int i = 0; i < pattern.count; ++i) rows[i] = a.columns[first + rows[i]];
        T solution[most_inverse_entries] = {};
        if (emit.columns != nullptr) solve(first_row + row, rows, pattern.count, pattern.sizes, solution);
        for (int i = 0; i < pattern.count; ++i) emit(rows[i], solution[i]);
    }

    /// By Cholesky's factors. A row that depends on those before it gets no weight.
    KRYLITH_HD void solve(Index column, const int* rows, int count, double* inverse_pivots, T* x) const {
        constexpr double dependent = 1e-10;
        T lower[most_inverse_entries * (most_inverse_entries - 1) / 2];
        const auto row_of = [&](int i) { return lower + i * (i - 1) / 2; };
        for (int i = 0; i < count; ++i) {
            T* own = row_of(i);
            const double norm = real(inner_product(rows[i], rows[i]));
            double pivot = norm;
            x[i] = conjugate(entry(rows[i], column));
            for (int j = 0; j < i; ++j) {
                T sum = inner_product(rows[i], rows[j]);
                for (int k = 0; k < j; ++k) sum -= own[k] * conjugate(row_of(j)[k]);
                own[j] = sum * inverse_pivots[j];
                pivot -= squared(own[j]);
                x[i] -= own[j] * x[j];
            }
            inverse_pivots[i] = pivot > dependent * norm ? 1 / std::sqrt(pivot) : 0;
            x[i] = x[i] * inverse_pivots[i];
        }
        for (int i = count - 1; i >= 0; --i) {
            x[i] = x[i] * inverse_pivots[i];
            for (int j = 0; j < i; ++j) x[j] -= conjugate(row_of(i)[j]) * x[i];
        }
    }
};

}  // namespace krylith::classical
