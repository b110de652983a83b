#pragma once

#include "device/kernel.hpp"

namespace krylith {

/// What a step measures of its residual r, and of z = M r.
struct LanczosForms {
    double norm;    ///< rᴴz, which has the sign of M
    double energy;  ///< zᴴA z
};

template <class S>
struct MeasureLanczosStep {
    using Sums = LanczosForms;
    const S* r;
    const S* z;
    const S* product;
    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        sums.norm += real(conjugate(widen(r[i])) * widen(z[i]));
        sums.energy += real(conjugate(widen(z[i])) * widen(product[i]));
    }
};

/// The next residual takes the place of the one before r.
template <class S>
struct NextLanczosResidual {
    const LanczosForms* forms;
    int step;
    const S* r;
    const S* product;
    S* before;
    double of_product = 0;
    double of_r = 0;
    double of_before = 0;

    KRYLITH_HD void prepare() {
        const LanczosForms now = forms[step];
        if (now.norm == 0) return;
        of_product = 1 / std::sqrt(std::fabs(now.norm));
        of_r = of_product * now.energy / now.norm;
        if (step > 0) of_before = std::sqrt(std::fabs(now.norm / forms[step - 1].norm));
    }
    KRYLITH_HD void operator()(Index i) const {
        const Wide<S> earlier = step > 0 ? widen(before[i]) : Wide<S>{0};
        before[i] = static_cast<S>(of_product * widen(product[i]) - of_r * widen(r[i]) - of_before * earlier);
    }
};

/// Entries that depend on the global row alone.
template <class S>
struct RandomSigns {
    S* x;
    Index first_row = 0;
    KRYLITH_HD void operator()(Index i) const { x[i] = from_parts<S>(noise(7, first_row + i) < 0 ? -1 : 1, 0); }
};

}  // namespace krylith
