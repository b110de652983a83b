#pragma once

#include "device/kernel.hpp"

namespace krylith {

/// Rounds x to what will be left of it once it is multiplied by 2^exponent, into the user's units.
template <class T>
struct RoundToUserUnits {
    T* x;
    int exponent;
    KRYLITH_HD void operator()(Index i) const {
        x[i] = times_power_of_two(times_power_of_two(x[i], exponent), -exponent);
    }
};

/// y = x 2^exponent factor
template <class T>
struct Rescale {
    const T* x;
    T* y;
    int exponent;
    double factor;
    KRYLITH_HD void operator()(Index i) const { y[i] = times_power_of_two(x[i], exponent) * factor; }
};

/// w and c such that w cᴴ = d dᵀ / form, and both have the same length.
template <class S>
struct SplitDyad {
    const Wide<S>* d;
    S* w;
    S* c;
    Wide<S> form;
    double root = 0;
    KRYLITH_HD void prepare() { root = std::sqrt(magnitude(form)); }
    KRYLITH_HD void operator()(Index i) const {
        w[i] = static_cast<S>(d[i] * (root / form));
        c[i] = static_cast<S>(conjugate(d[i]) / root);
    }
};

/// Errors of the size that rounding leaves in x.
template <class T>
struct RoundingErrors {
    const T* x;
    T* errors;
    Index first_row;
    KRYLITH_HD void operator()(Index i) const { errors[i] = x[i] * (0x1p-52 * noise(5, first_row + i)); }
};

/// Multiply-adds in double precision that touch no memory, for timing.
struct SpinArithmetic {
    using Sums = double;
    static constexpr int chains = 8;
    static constexpr int rounds = 32;

    KRYLITH_HD void operator()(Index i, Sums& sum) const {
        double chain[chains];
        for (int c = 0; c < chains; ++c) chain[c] = static_cast<double>(i) + c;
        for (int round = 0; round < rounds; ++round) {
            for (double& value : chain) value = value * 0.999 + 0.5;
        }
        for (const double value : chain) sum += value;
    }
};

}  // namespace krylith
