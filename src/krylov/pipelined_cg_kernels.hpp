#pragma once

#include "krylov/condition.hpp"
#include "krylov/residual_replacement.hpp"

namespace krylith::pipelined_cg {

struct InnerProducts {
    double gamma;  ///< rᴴu
    double delta;  ///< wᴴu
    double norm;   ///< rᴴr
    double gap;    ///< the square of how far a replacement moved r
};

struct Scalars {
    InnerProducts sums;
    double gamma;       ///< of the last step
    double alpha;       ///< of the last step; zero before the first
    double next_alpha;  ///< for the coming step
    double next_beta;
    double next_gamma;
    double coupling;  ///< see LanczosFactor::append_cg_step
};

/// With D the diagonal preconditioner and u = D r: w = A u, n = A D w, s = A p and z = A D s.
template <class T>
struct State {
    T* x;
    T* r;
    T* w;
    T* n;
    T* p;
    T* s;
    T* z;
    const T* scaling;

    [[nodiscard]] KRYLITH_HD double weight(Index i) const { return scaling != nullptr ? real(scaling[i]) : 1; }

    KRYLITH_HD static void add(T r, T w, double weight, InnerProducts& sums) {
        sums.gamma += weight * squared(r);
        sums.delta += weight * real(conjugate(w) * r);
        sums.norm += squared(r);
    }
};

template <class T>
struct UpdateVectors {
    using Sums = InnerProducts;
    State<T> v;
    const Scalars* scalars;
    double alpha = 0;
    double beta = 0;

    KRYLITH_HD void prepare() {
        alpha = scalars->next_alpha;
        beta = scalars->next_beta;
    }
    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const double weight = v.weight(i);
        const T z = v.n[i] + beta * v.z[i];
        const T s = v.w[i] + beta * v.s[i];
        const T p = weight * v.r[i] + beta * v.p[i];
        const T r = v.r[i] - alpha * s;
        const T w = v.w[i] - alpha * z;
        v.x[i] += alpha * p;
        v.z[i] = z;
        v.s[i] = s;
        v.p[i] = p;
        v.r[i] = r;
        v.w[i] = w;
        v.add(r, w, weight, sums);
    }
};

/// r = n, where n holds b - A x for the moment.
template <class T>
struct AdoptResidual {
    using Sums = InnerProducts;
    State<T> v;
    bool replaces;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const T r = v.n[i];
        if (replaces) sums.gap += squared(r - v.r[i]);
        v.r[i] = r;
        v.add(r, v.w[i], v.weight(i), sums);
    }
};

struct Conclude {
    Scalars* scalars;
    Progress* progress;
    LanczosFactor factor;
    bool stepped;

    KRYLITH_HD void operator()(Team team) const {
        if (!team.leads()) return;
        Scalars c = *scalars;
        if (stepped) {
            c.alpha = c.next_alpha;
            c.gamma = c.next_gamma;
            factor.append_cg_step(c.alpha, c.sums.gamma / c.gamma, c.coupling);
            progress->count_step(std::sqrt(c.sums.norm));
        } else {
            progress->judge(std::sqrt(c.sums.norm));
            progress->stop_if(parted(c.sums.gap, c.sums.norm), imprecise);
        }
        const bool first = c.alpha == 0;
        c.next_gamma = c.sums.gamma;
        c.next_beta = first ? 0 : c.sums.gamma / c.gamma;
        c.next_alpha = c.sums.gamma / (c.sums.delta - (first ? 0 : c.next_beta * c.sums.gamma / c.alpha));
        progress->stop_if(!is_finite(c.next_alpha) || c.next_alpha == 0, breakdown);
        *scalars = c;
    }
};

}  // namespace krylith::pipelined_cg
