#pragma once

#include "krylov/residual_replacement.hpp"
#include "linalg/product_kernels.hpp"

namespace krylith::cg {

struct ResidualSums {
    double weighted;  ///< rᴴ M⁻¹ r, if M is diagonal
    double norm;      ///< rᴴr
    double gap;       ///< the square of how far a replacement moved r
};

template <class T>
struct Scalars {
    Overlap<T> curvature;  ///< pᴴA p
    struct {
        Overlap<T> general;  ///< rᴴ M⁻¹ r, if M is not diagonal
        ResidualSums own;
    } residual;
    double rho;  ///< rᴴ M⁻¹ r when p was made

    [[nodiscard]] KRYLITH_HD double new_rho() const {
        return residual.own.weighted + real(residual.general.with_other);
    }
    [[nodiscard]] KRYLITH_HD double alpha() const {
        const double length = rho / real(curvature.with_other);
        return is_finite(length) ? length : 0;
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

    KRYLITH_HD void add(S r, Wide<S> weight, ResidualSums& sums) const {
        sums.norm += squared(r);
        if (!stored) sums.weighted += real(weight) * squared(r);
    }
};

/// r -= α q
template <class S>
struct UpdateResidual {
    using Sums = ResidualSums;
    S* r;
    const S* q;
    Preconditioned<S> z;
    const Scalars<Wide<S>>* scalars;
    double alpha = 0;

    KRYLITH_HD void prepare() { alpha = scalars->alpha(); }
    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const Wide<S> weight = z.factor(i);
        const auto updated = static_cast<S>(widen(r[i]) - alpha * widen(q[i]));
        r[i] = updated;
        z.add(updated, weight, sums);
    }
};

/// x += α p,  p = z + β p
template <class S>
struct UpdateDirection {
    Wide<S>* x;
    S* p;
    Preconditioned<S> z;
    const Scalars<Wide<S>>* scalars;
    double alpha = 0;
    double beta = 0;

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
template <class S>
struct AdoptResidual {
    using Sums = ResidualSums;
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

template <class T>
struct Conclude {
    Scalars<T>* scalars;
    Progress* progress;
    bool stepped;

    KRYLITH_HD void operator()(Team team) const {
        if (!team.leads()) return;
        const ResidualSums sums = scalars->residual.own;
        if (stepped) {
            progress->count_step(std::sqrt(sums.norm));
            progress->stop_if(scalars->alpha() == 0, breakdown);
        } else {
            progress->judge(std::sqrt(sums.norm));
            progress->stop_if(parted(sums.gap, sums.norm), imprecise);
        }
        scalars->rho = scalars->new_rho();
        progress->stop_if(scalars->rho == 0, breakdown);
    }
};

}  // namespace krylith::cg
