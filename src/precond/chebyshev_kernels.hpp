#pragma once

#include "device/kernel.hpp"

namespace krylith::chebyshev {

/// Of the polynomial. An even degree keeps it positive on the whole real line, so wrong bounds cannot make
/// the preconditioner indefinite.
inline constexpr int degree = 4;

/// Noise that favours no row in the norm of WeightedNorm.
template <class S>
struct Seed {
    S* x;
    const Wide<S>* scaling;
    Index first_row;
    KRYLITH_HD void operator()(Index i) const {
        x[i] = from_parts<S>(noise(5, first_row + i) / std::sqrt(magnitude(scaling[i])), 0);
    }
};

/// sum = xᴴ |D|⁻¹ x, the norm in which A D⁻¹ is Hermitian if A is.
template <class S>
struct WeightedNorm {
    using Sums = double;
    const S* x;
    const Wide<S>* scaling;
    KRYLITH_HD void operator()(Index i, Sums& sum) const { sum += magnitude(scaling[i]) * squared(x[i]); }
};

struct Coefficients {
    double of[degree + 1];
};

/// y = D⁻¹ (terms coefficients)
template <class S>
struct Combine {
    Block<S> terms;
    Coefficients coefficients;
    const Wide<S>* scaling;
    S* y;
    KRYLITH_HD void operator()(Index i) const {
        Wide<S> sum = 0;
        for (int k = 0; k <= degree; ++k) sum += coefficients.of[k] * widen(terms(i, k));
        y[i] = static_cast<S>(scaling[i] * sum);
    }
};

}  // namespace krylith::chebyshev
