#pragma once

// C is the type of the step lengths. It is double for CG, whose form is xᴴy, and complex for COCG, whose
// form is xᵀy. The comments speak of the first.

#include "krylov/condition.hpp"
#include "krylov/residual_replacement.hpp"
#include "linalg/product_kernels.hpp"

namespace krylith::cg {

/// The part of a value of the form that is not rounding noise.
template <class C, class T>
KRYLITH_HD C coefficient(T value) {
    return from_parts<C>(real(value), imaginary(value));
}

template <class C>
struct ResidualSums {
    C weighted;   ///< rᴴ M⁻¹ r, if M is diagonal
    double norm;  ///< rᴴr
    double gap;   ///< the square of how far a replacement moved r
};

template <class T, class C>
struct Scalars {
    Overlap<T> curvature;  ///< pᴴA p
    struct {
        Overlap<T> general;  ///< rᴴ M⁻¹ r, if M is not diagonal
        ResidualSums<C> own;
    } residual;
    C rho;            ///< rᴴ M⁻¹ r when p was made
    double coupling;  ///< see LanczosFactor::append_cg_step

    [[nodiscard]] KRYLITH_HD C new_rho() const {
        return residual.own.weighted + coefficient<C>(residual.general.with_other);
    }
    [[nodiscard]] KRYLITH_HD C alpha() const {
        const C length = rho / coefficient<C>(curvature.with_other);
        return is_finite(length) ? length : C{0};
    }
};

/// z = M⁻¹ r, which is never stored if M is diagonal.
template <class S>
struct Preconditioned {
    const S* source;   ///< r, or else z itself
    const S* scaling;  ///< null for none
    bool stored;

    [[nodiscard]] KRYLITH_HD Wide<S> factor(Index i) const { return scaling != nullptr ? widen(scaling[i]) : 1; }
    KRYLITH_HD Wide<S> operator[](Index i) const { return factor(i) * widen(source[i]); }

    template <class C>
    KRYLITH_HD void add(S r, Wide<S> weight, ResidualSums<C>& sums) const {
        sums.norm += squared(r);
        if (stored) return;
        if constexpr (is_complex<C>) {
            sums.weighted += weight * widen(r) * widen(r);
        } else {
            sums.weighted += real(weight) * squared(r);
        }
    }
};

/// sum = xᵀy
template <class S>
struct BilinearForm {
    using Sums = Wide<S>;
    const S* x;
    const S* y;
    KRYLITH_HD void operator()(Index i, Sums& sum) const { sum += widen(x[i]) * widen(y[i]); }
};

/// r -= α q
template <class S, class C>
struct UpdateResidual {
    using Sums = ResidualSums<C>;
    S* r;
    const S* q;
    Preconditioned<S> z;
    const Scalars<Wide<S>, C>* scalars;
    C alpha = 0;

    KRYLITH_HD void prepare() { alpha = scalars->alpha(); }
    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const Wide<S> weight = z.factor(i);
        const auto updated = static_cast<S>(widen(r[i]) - alpha * widen(q[i]));
        r[i] = updated;
        z.add(updated, weight, sums);
    }
};

/// x += α p,  p = z + β p
template <class S, class C>
struct UpdateDirection {
    Wide<S>* x;
    S* p;
    Preconditioned<S> z;
    const Scalars<Wide<S>, C>* scalars;
    C alpha = 0;
    C beta = 0;

    KRYLITH_HD void prepare() {
        alpha = scalars->alpha();
        beta = scalars->new_rho() / scalars->rho;
    }
    KRYLITH_HD void operator()(Index i) const {
        const Wide<S> direction = widen(p[i]);
        const Wide<S> steepest = z[i];
        x[i] += alpha * direction;
        p[i] = static_cast<S>(steepest + beta * direction);
    }
};

/// r = exact
template <class S, class C>
struct AdoptResidual {
    using Sums = ResidualSums<C>;
    const Wide<S>* exact;
    S* r;
    Preconditioned<S> z;
    bool replaces;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const auto adopted = static_cast<S>(exact[i]);
        if (replaces) sums.gap += squared(adopted - r[i]);
        r[i] = adopted;
        z.add(adopted, z.factor(i), sums);
    }
};

/// p = z
template <class S>
struct FirstDirection {
    S* p;
    Preconditioned<S> z;
    KRYLITH_HD void operator()(Index i) const { p[i] = static_cast<S>(z[i]); }
};

template <class T, class C>
struct Conclude {
    Scalars<T, C>* scalars;
    Progress* progress;
    LanczosFactor factor;
    bool stepped;

    KRYLITH_HD void operator()(Team team) const {
        if (!team.leads()) return;
        const ResidualSums<C> sums = scalars->residual.own;
        const C rho = scalars->new_rho();
        if (stepped) {
            const C alpha = scalars->alpha();
            progress->count_step(std::sqrt(sums.norm));
            progress->stop_if(alpha == C{0}, breakdown);
            if constexpr (!is_complex<C>) factor.append_cg_step(alpha, rho / scalars->rho, scalars->coupling);
        } else {
            progress->judge(std::sqrt(sums.norm));
            progress->stop_if(parted(sums.gap, sums.norm), imprecise);
        }
        scalars->rho = rho;
        progress->stop_if(rho == C{0}, breakdown);
    }
};

}  // namespace krylith::cg
