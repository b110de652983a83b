#pragma once

#include "device/kernel.hpp"
#include "linalg/scaling.hpp"

namespace krylith {

/// y = diag(factors) diag(more) x. Null `more` stands for ones.
template <class From, class To>
struct ScaleEntries {
    const From* x;
    const double* factors;
    To* y;
    const Wide<From>* more = nullptr;

    KRYLITH_HD void operator()(Index i) const {
        const Wide<From> value = widen(x[i]) * factors[i];
        y[i] = static_cast<To>(more != nullptr ? more[i] * value : value);
    }
};

/// y = diag(rows) product, but that a fixed row multiplies its entry of x.
template <class From, class To>
struct ScaleProduct {
    const From* product;
    const To* x;
    Scaling scaling;
    To* y;

    KRYLITH_HD void operator()(Index i) const {
        const double row = scaling.rows[i];
        y[i] = static_cast<To>(row != 0 ? widen(product[i]) * row : widen(x[i]) * scaling.fixed_diagonal);
    }
};

template <class T>
struct ScaleDiagonal {
    T* diagonal;
    Scaling scaling;

    KRYLITH_HD void operator()(Index i) const {
        const double row = scaling.rows[i];
        diagonal[i] = row != 0 ? diagonal[i] * row * scaling.columns[i] : T{scaling.fixed_diagonal};
    }
};

/// quotients = numerator / divisors, or zero where a divisor is
struct Reciprocals {
    const double* divisors;
    double numerator;
    double* quotients;

    KRYLITH_HD void operator()(Index i) const { quotients[i] = divisors[i] != 0 ? numerator / divisors[i] : 0; }
};

}  // namespace krylith
