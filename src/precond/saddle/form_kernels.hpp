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

/// stored = factor weights
template <class S>
struct StoreWeights {
    const double* weights;
    double factor;
    S* stored;
    KRYLITH_HD void operator()(Index i) const { stored[i] = from_parts<S>(factor * weights[i], 0); }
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

/// H = max(x, 1) / D, from x ≈ F⁻¹ D 1.
template <class S>
struct FindMobility {
    struct Sums {
        double logarithms;  ///< of max(x, 1)
        double not_finite;
    };
    const S* x;
    const double* inverse_diagonal;
    double* mobility;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const double response = std::fmin(std::fmax(magnitude(x[i]), 1.0), 1e8);
        mobility[i] = response * inverse_diagonal[i];
        sums.logarithms += std::log(response);
        sums.not_finite += is_finite(x[i]) ? 0 : 1;
    }
};

/// Turns the mirror images of F's entries into those of its skew part. Sums each row's Péclet number, which is the
/// size of that part beside the diagonal.
template <class T>
struct TakeSkewPart {
    struct Sums {
        double peclet;
        double convective;  ///< rows in which it is over 1
    };
    CsrView<T> f;
    const double* inverse_diagonal;
    T* entries;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        double size = 0;
        for (Index k = f.offsets[i]; k < f.offsets[i + 1]; ++k) {
            entries[k] = 0.5 * (f.values[k] - entries[k]);
            size += magnitude(entries[k]) * inverse_diagonal[i];
        }
        sums.peclet += size;
        sums.convective += size > 1 ? 1 : 0;
    }
};

/// Algebraic upwinding: each coupling whose skew part outweighs its Hermitian part gets some of the excess as
/// diffusion.
template <class T>
struct AddDiffusion {
    CsrView<T> f;
    const T* skew;
    double share;
    double allowed;

    KRYLITH_HD void operator()(Index i) const {
        Index diagonal = -1;
        double total = 0;
        for (Index k = f.offsets[i]; k < f.offsets[i + 1]; ++k) {
            if (f.columns[k] == i) {
                diagonal = k;
                continue;
            }
            const double excess = std::fabs(real(skew[k])) - allowed * magnitude(f.values[k] - skew[k]);
            const double added = share * std::fmax(excess, 0.0);
            f.values[k] -= T{added};
            total += added;
        }
        if (diagonal >= 0) f.values[diagonal] += T{total};
    }
};

}  // namespace krylith::saddle
