#pragma once

#include "device/csr_view.hpp"
#include "device/kernel.hpp"

namespace krylith {

/// Over entries, of a matrix whose global columns fit in 32 bits.
struct GloballyNumber {
    Index first;
    Index owned;
    const Index* ghosts;
    LocalIndex* columns;

    KRYLITH_HD void operator()(Index k) const {
        columns[k] = static_cast<LocalIndex>(columns[k] < owned ? first + columns[k] : ghosts[columns[k] - owned]);
    }
};

/// Merges each row with that of `pattern` or, if that has no offsets, with its diagonal. While `result` has none, it
/// only gives the lengths.
template <class T>
struct PadRows {
    CsrView<T> a;
    CsrView<T> pattern;
    Index* lengths;
    CsrView<T> result;

    KRYLITH_HD void operator()(Index row) const {
        const auto diagonal = static_cast<LocalIndex>(row);
        const bool of_diagonal = pattern.offsets == nullptr;
        const LocalIndex* other = of_diagonal ? &diagonal : pattern.columns + pattern.offsets[row];
        const Index others = of_diagonal ? 1 : pattern.offsets[row + 1] - pattern.offsets[row];
        const Index end = a.offsets[row + 1];
        Index count = 0;
        for (Index k = a.offsets[row], j = 0; k < end || j < others; ++count) {
            const bool is_own = k < end && (j == others || a.columns[k] <= other[j]);
            const LocalIndex column = is_own ? a.columns[k] : other[j];
            if (result.offsets != nullptr) {
                result.columns[result.offsets[row] + count] = column;
                result.values[result.offsets[row] + count] = is_own ? a.values[k] : T{0};
            }
            k += is_own ? 1 : 0;
            j += j < others && other[j] == column ? 1 : 0;
        }
        if (result.offsets == nullptr) lengths[row] = count;
    }
};

/// Where a sorted row has its diagonal entry.
template <class T>
KRYLITH_HD Index place_of_diagonal(CsrView<T> a, Index row) {
    Index low = a.offsets[row];
    for (Index high = a.offsets[row + 1] - 1; low < high;) {
        const Index middle = (low + high) / 2;
        a.columns[middle] < row ? low = middle + 1 : high = middle;
    }
    return low;
}

/// Over rows. A diagonal entry that is nearly zero becomes a `share` of what eliminating its neighbours would leave
/// there. That makes a saddle point quasi-definite, and any order of pivots possible (Vanderbei, 1995).
template <class S>
struct Regularise {
    using T = Wide<S>;
    CsrView<T> a;
    double share;
    S* values;

    KRYLITH_HD void operator()(Index row) const {
        const Index place = place_of_diagonal(a, row);
        double largest = 0;
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) raise_to(largest, squared(a.values[k]));
        if (squared(a.values[place]) > 1e-4 * largest) return;
        T complement{0};
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
            const T pivot = a.values[place_of_diagonal(a, a.columns[k])];
            if (k != place && squared(pivot) > 1e-32 * largest) complement -= T{squared(a.values[k])} / pivot;
        }
        if (complement == T{0}) complement = T{std::sqrt(largest)};
        if (magnitude(a.values[place]) < share * magnitude(complement))
            values[place] = static_cast<S>(complement * share);
    }
};

/// y = x or its conjugate, in another precision
template <class From, class To>
struct ConvertAndConjugate {
    const From* x;
    bool conjugates;
    To* y;
    KRYLITH_HD void operator()(Index i) const { y[i] = static_cast<To>(conjugates ? conjugate(x[i]) : x[i]); }
};

/// Over rows: y = b - A x, where null stands for a b of zeros.
template <class T>
struct WholeResidual {
    using Sums = double;
    CsrView<T> a;
    const T* b;
    const T* x;
    T* y;

    KRYLITH_HD void operator()(Index row, Sums& squared_norm) const {
        T sum = b != nullptr ? b[row] : T{0};
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) sum -= a.values[k] * x[a.columns[k]];
        y[row] = sum;
        squared_norm += squared(sum);
    }
};

/// sum = Σ |x + y|²
template <class T>
struct SquaredSum {
    using Sums = double;
    const T* x;
    const T* y;
    KRYLITH_HD void operator()(Index i, Sums& sum) const { sum += squared(x[i] + y[i]); }
};

/// The largest squared 2-norm of a row.
template <class T>
struct LongestRow {
    using Maxima = double;
    CsrView<T> a;

    KRYLITH_HD void operator()(Index row, Maxima& longest) const {
        double sum = 0;
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) sum += squared(a.values[k]);
        raise_to(longest, sum);
    }
};

}  // namespace krylith
