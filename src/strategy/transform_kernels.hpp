#pragma once

#include "linalg/distributed/emit_kernels.hpp"

namespace krylith::transform {

/// factors = 1 / √(the size of each row of of_a a + of_m m), or 1 for an empty one
struct Equilibrate {
    const double* a_sizes;
    const double* m_sizes;
    double of_a;
    double of_m;
    double* factors;

    KRYLITH_HD void operator()(Index i) const {
        const double size = of_a * a_sizes[i] + of_m * m_sizes[i];
        factors[i] = size > 0 ? 1 / std::sqrt(size) : 1;
    }
};

/// y = x in the rows that have mass, times the size of that if it `weighs`, and times `of_a` a in the others.
template <class T>
struct WeighByMass {
    const double* a_sizes;
    const double* m_sizes;
    bool weighs;
    double of_a;
    const T* x;
    T* y;

    KRYLITH_HD void operator()(Index i) const {
        y[i] = x[i] * (m_sizes[i] == 0 ? of_a * a_sizes[i] : weighs ? m_sizes[i] : 1);
    }
};

/// Over rows: the columns of the identity from `first` on.
template <class T>
struct UnitColumns {
    Block<T> x;
    Index first;  ///< less the first row

    KRYLITH_HD void operator()(Index i) const {
        for (int j = 0; j < x.columns; ++j) x(i, j) = i == first + j ? 1 : 0;
    }
};

/// The nonzeros of a block that has all columns.
template <class T>
struct DenseRows {
    Block<T> a;

    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        for (int j = 0; j < a.columns; ++j) {
            if (a(row, j) != T{0}) emit(j, a(row, j));
        }
    }
};

}  // namespace krylith::transform
