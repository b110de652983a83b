#pragma once

#include "device/kernel.hpp"

namespace krylith {

template <class T>
struct CountSigns {
    struct Sums {
        double positive;
        double negative;
        double zero;
    };
    const T* diagonal;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const T entry = diagonal[i];
        sums.positive += real(entry) > 0 ? 1 : 0;
        sums.negative += real(entry) < 0 ? 1 : 0;
        sums.zero += entry == T{0} ? 1 : 0;
    }
};

/// Two real random vectors, weighted so that a few rows in large units cannot hide the others.
template <class T>
struct MakeProbes {
    const T* diagonal;
    Index first_row;
    Block<T> probes;

    KRYLITH_HD void operator()(Index i) const {
        const double size = magnitude(diagonal[i]);
        const double weight = size > 0 ? 1 / std::sqrt(size) : 1;
        probes(i, 0) = weight * noise(1, first_row + i);
        probes(i, 1) = weight * noise(2, first_row + i);
    }
};

/// uᵀA v and vᵀA u, from the columns u, v, A u and A v.
template <class T>
struct CompareProbes {
    struct Sums {
        T transposed;       ///< their difference: zero if A is symmetric
        T adjoint;          ///< the same with one conjugated: zero if A is Hermitian
        double magnitudes;  ///< the sum of the squares of the terms
    };
    Block<T> probes;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const T forward = probes(i, 0) * probes(i, 3);
        const T backward = probes(i, 1) * probes(i, 2);
        sums.transposed += forward - backward;
        sums.adjoint += forward - conjugate(backward);
        sums.magnitudes += squared(forward) + squared(backward);
    }
};

}  // namespace krylith
