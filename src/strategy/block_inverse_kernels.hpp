#pragma once

#include "device/kernel.hpp"

namespace krylith::block_inverse {

/// The factors of a scaling. Where `unit` is not zero, it stands for all that are not zero.
struct Factors {
    const double* each;  ///< null stands for ones
    double unit;

    [[nodiscard]] KRYLITH_HD double of(Index i) const {
        return each == nullptr ? 1 : unit != 0 && each[i] != 0 ? unit : each[i];
    }
};

/// Takes a residual to the units and the precision of a preconditioner.
template <class S>
struct Enter {
    const Wide<S>* r;
    double factor;
    Factors rows;
    S* scaled;

    KRYLITH_HD void operator()(Index i) const { scaled[i] = static_cast<S>(r[i] * factor * rows.of(i)); }
};

/// Takes its answer back, and solves the rows that it lacks.
template <class S>
struct Leave {
    const S* answer;
    Factors columns;
    const Wide<S>* r;
    double factor;
    const Wide<S>* fixed_inverse;  ///< may be null
    Wide<S>* w;

    KRYLITH_HD void operator()(Index i) const {
        const Wide<S> free = widen(answer[i]) * columns.of(i);
        w[i] = fixed_inverse != nullptr ? free + fixed_inverse[i] * (r[i] * factor) : free;
    }
};

template <class T>
struct DivideBySizes {
    const T* r;
    double factor;
    const double* a_sizes;  ///< null leaves r as it is
    const double* m_sizes;
    double of_m;
    T* w;

    KRYLITH_HD void operator()(Index i) const {
        w[i] = r[i] * factor / (a_sizes != nullptr ? a_sizes[i] + of_m * m_sizes[i] : 1);
    }
};

/// In the fixed rows beside which λ M is rounding: x = 0 if there is no residual, and else x = -residual / diagonal.
template <class T>
struct SettlePenalties {
    const T* fixed_inverse;
    const double* m_sizes;
    double value;
    const T* residual;
    T* x;

    KRYLITH_HD void operator()(Index i) const {
        const double inverse = magnitude(fixed_inverse[i]);
        if (inverse > 0 && value * m_sizes[i] * inverse < 1e-12)
            x[i] = residual != nullptr ? -residual[i] * fixed_inverse[i] : T{0};
    }
};

}  // namespace krylith::block_inverse
