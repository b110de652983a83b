#pragma once

#include "device/kernel.hpp"

namespace krylith::pair_check {

/// factors = 1 / √|diagonal|, or zero where that is
template <class T>
struct FactorsOfDiagonal {
    const T* diagonal;
    double* factors;

    KRYLITH_HD void operator()(Index i) const {
        const double size = magnitude(diagonal[i]);
        factors[i] = size > 0 ? 1 / std::sqrt(size) : 0;
    }
};

/// A sweep of Ruiz (2001), for the rows that are far from a norm of 1 or have no factor yet. Tells whether there was
/// any.
template <class T>
struct BalanceRows {
    using Maxima = double;
    const T* diagonal;
    const double* coupling;  ///< the norm off the diagonal, under the factors of the columns
    double* factors;

    KRYLITH_HD void operator()(Index i, Maxima& changed) const {
        const double factor = factors[i];
        const double norm = factor * std::hypot(magnitude(diagonal[i]) * factor, coupling[i]);
        if (factor == 0 ? !(coupling[i] > 0) : !(norm > 0 && std::isfinite(norm)) || (norm > 0.125 && norm < 8)) return;
        factors[i] = factor == 0 ? 1 / coupling[i] : factor / std::sqrt(norm);
        changed = 1;
    }
};

/// Turns factors into sizes. A row that has none takes its norm.
struct SizesOfFactors {
    const double* norms;
    double* sizes;

    KRYLITH_HD void operator()(Index i) const { sizes[i] = sizes[i] > 0 ? 1 / sizes[i] / sizes[i] : norms[i]; }
};

/// Over the rows that are empty in neither matrix.
struct SumLogRatios {
    struct Sums {
        double logarithms;
        double rows;
    };
    const double* a_sizes;
    const double* m_sizes;
    double ceiling;  ///< of the ratios that count

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        if (a_sizes[i] == 0 || m_sizes[i] == 0 || a_sizes[i] / m_sizes[i] > ceiling) return;
        sums.logarithms += std::log(a_sizes[i]) - std::log(m_sizes[i]);
        sums.rows += 1;
    }
};

/// Gives the empty rows of a the typical size, and finds the largest.
struct FillEmptyRows {
    using Maxima = double;
    double* a_sizes;
    const double* m_sizes;
    double typical_value;

    KRYLITH_HD void operator()(Index i, Maxima& largest) const {
        if (a_sizes[i] == 0) a_sizes[i] = m_sizes[i] > 0 ? typical_value * m_sizes[i] : 1;
        raise_to(largest, a_sizes[i]);
    }
};

/// y = x √size or x / √size, and zero where the size is
template <class T>
struct ScaleByRoots {
    const T* x;
    const double* sizes;
    int power;
    T* y;

    KRYLITH_HD void operator()(Index i) const {
        const double root = std::sqrt(sizes[i]);
        y[i] = power > 0 || root == 0 ? x[i] * root : x[i] / root;
    }
};

/// r = a x - λ m x, with the squares of PairNorms. For one part of a complex vector of a real pencil, `other` is m
/// times the other part.
template <class T>
struct Residual {
    struct Sums {
        double residual;
        double force;
        double vector;
        double plain_residual;
        double plain_vector;
        double plain_mass;
    };
    const T* x;
    const T* ax;
    const T* mx;
    T* r;
    T value;
    double size_of_value;
    const double* a_sizes;
    const double* m_sizes;
    double plain_unit;  ///< keeps the squares of the residual from underflow
    const T* other = nullptr;
    double of_other = 0;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const T force = other != nullptr ? value * mx[i] + of_other * other[i] : value * mx[i];
        const T residual = ax[i] - force;
        const double root = std::sqrt(a_sizes[i] + size_of_value * m_sizes[i]);
        const double weight = 1 / root;
        sums.residual += squared(residual * weight);
        sums.force += squared(force * weight);
        sums.vector += squared(x[i] * root);
        sums.plain_residual += squared(residual * plain_unit);
        sums.plain_vector += squared(x[i]);
        sums.plain_mass += squared(mx[i]);
        r[i] = residual;
    }
};

}  // namespace krylith::pair_check
