#pragma once

#include "device/csr_view.hpp"
#include "device/kernel.hpp"

namespace krylith::maxwell {

inline constexpr double regularisation = 1e-13;

/// Over rows. Those of the identity have no vote.
template <class T>
struct SumPhases {
    struct Sums {
        double re;
        double im;
    };
    CsrView<T> a;
    const T* diagonal;

    KRYLITH_HD void operator()(Index row, Sums& sums) const {
        const double size = magnitude(diagonal[row]);
        if (size == 0 || a.offsets[row + 1] - a.offsets[row] < 2) return;
        sums.re += real(diagonal[row]) / size;
        sums.im += imaginary(diagonal[row]) / size;
    }
};

/// Over rows.
template <class T>
struct AddParts {
    CsrView<T> a;
    double real_sign;
    double imaginary_sign;
    const double* row_factors;
    double* values;

    KRYLITH_HD void operator()(Index row) const {
        const double factor = row_factors != nullptr ? row_factors[row] : 1;
        const Index first = a.offsets[row];
        const Index end = a.offsets[row + 1];
        for (Index k = first; k < end; ++k) {
            const T entry = a.values[k];
            const double sum =
                end - first == 1 ? magnitude(entry) : real_sign * real(entry) + imaginary_sign * imaginary(entry);
            values[k] = factor * sum * (a.columns[k] == row ? 1 + regularisation : 1);
        }
    }
};

struct CountNegative {
    using Sums = double;
    const double* values;
    KRYLITH_HD void operator()(Index i, Sums& count) const { count += values[i] < 0 ? 1 : 0; }
};

struct SymmetrisingFactors {
    const double* rows;
    const double* columns;
    double* factors;
    KRYLITH_HD void operator()(Index i) const { factors[i] = rows[i] != 0 ? columns[i] / rows[i] : 1; }
};

/// Into a column for the real parts and, if there are any, one for the imaginary parts.
template <class T>
struct SplitParts {
    const T* x;
    const double* row_factors;
    Block<double> parts;

    KRYLITH_HD void operator()(Index i) const {
        const double factor = row_factors != nullptr ? row_factors[i] : 1;
        parts(i, 0) = factor * real(x[i]);
        if constexpr (is_complex<T>) parts(i, 1) = factor * imaginary(x[i]);
    }
};

template <class T>
struct JoinParts {
    Block<double> parts;
    double sign;
    T* x;
    KRYLITH_HD void operator()(Index i) const {
        x[i] = from_parts<T>(sign * parts(i, 0), sign * parts(i, parts.columns - 1));
    }
};

}  // namespace krylith::maxwell
