#pragma once

#include "device/csr_view.hpp"
#include "precond/saddle/role.hpp"

namespace krylith::saddle {

/// y = added + factor W x. Without weights W is the identity, and `added` may be null too.
template <class S>
struct Weigh {
    const S* weights;
    const S* x;
    double factor;
    const S* added;
    S* y;
    KRYLITH_HD void operator()(Index i) const {
        const S term = static_cast<Real<S>>(factor) * (weights != nullptr ? weights[i] * x[i] : x[i]);
        y[i] = added != nullptr ? added[i] + term : term;
    }
};

/// stored = factor weights, where null stands for ones
template <class S>
struct StoreWeights {
    const double* weights;
    double factor;
    S* stored;
    KRYLITH_HD void operator()(Index i) const {
        stored[i] = from_parts<S>(weights != nullptr ? factor * weights[i] : factor, 0);
    }
};

/// stored = factor / sizes, or zero where single precision could not hold it
template <class S>
struct StoreInverses {
    const double* sizes;
    double factor;
    S* stored;
    KRYLITH_HD void operator()(Index i) const {
        stored[i] = from_parts<S>(sizes[i] > 1e-30 ? factor / sizes[i] : 0, 0);
    }
};

/// H = max(x, 1) / D, from x ≈ F⁻¹ D 1. Counts the entries of x that are not finite.
template <class S>
struct FindMobility {
    using Sums = double;
    const S* x;
    const double* inverse_diagonal;
    double* mobility;

    KRYLITH_HD void operator()(Index i, Sums& not_finite) const {
        const double response = std::fmin(std::fmax(magnitude(x[i]), 1.0), 1e8);
        mobility[i] = response * inverse_diagonal[i];
        not_finite += is_finite(x[i]) ? 0 : 1;
    }
};

/// Turns the mirror images of F's entries into those of its skew part. Sums each row's Péclet number, which is the
/// size of that part beside the diagonal.
template <class T>
struct TakeSkewPart {
    using Sums = double;
    CsrView<T> f;
    const double* inverse_diagonal;
    T* entries;

    KRYLITH_HD void operator()(Index i, Sums& peclet) const {
        for (Index k = f.offsets[i]; k < f.offsets[i + 1]; ++k) {
            entries[k] = 0.5 * (f.values[k] - entries[k]);
            peclet += magnitude(entries[k]) * inverse_diagonal[i];
        }
    }
};

}  // namespace krylith::saddle
