#pragma once

#include "device/kernel.hpp"

namespace krylith::lobpcg {

/// Random forces on the unknowns that have mass, each in the units of its row.
template <class T>
struct RandomForces {
    const double* a_sizes;
    const double* m_sizes;
    Index first_row;
    std::uint64_t seed;
    T* forces;

    KRYLITH_HD void operator()(Index i) const {
        const T random = from_parts<T>(noise(2 * seed, first_row + i), noise(2 * seed + 1, first_row + i));
        forces[i] = m_sizes[i] > 0 ? random * std::sqrt(a_sizes[i]) : T{0};
    }
};

/// Over the entries of a block. The columns of the identity, each in the units of its unknown.
template <class T>
struct UnitVectors {
    const double* a_sizes;
    Index first_row;
    Block<T> vectors;

    KRYLITH_HD void operator()(Index k) const {
        const Index i = k % vectors.rows;
        const auto j = static_cast<int>(k / vectors.rows);
        vectors(i, j) = first_row + i == j ? 1 / std::sqrt(a_sizes[i]) : 0;
    }
};

/// Over the entries of a block. a -= b
template <class T>
struct SubtractBlock {
    Block<T> a;
    Block<T> b;

    KRYLITH_HD void operator()(Index k) const {
        const auto j = static_cast<int>(k / a.rows);
        a(k % a.rows, j) -= b(k % a.rows, j);
    }
};

}  // namespace krylith::lobpcg
