#pragma once

#include "krylov/condition.hpp"
#include "krylov/progress.hpp"
#include "linalg/product_kernels.hpp"

namespace krylith::minres {

struct InnerProducts {
    double weighted;  ///< uᴴ M⁻¹ u, if M is diagonal
    double uu;
    double ru;  ///< its real part
    double rr;
};

/// The QR factorisation of the Lanczos matrix after a step, in the letters of Paige and Saunders.
struct Factorisation {
    double beta;
    double old_beta;
    double cosine;
    double sine;
    double epsilon;  ///< the newest column of the triangle is (ε, δ, γ)
    double delta;
    double gamma;
    double old_gamma;
    double next_epsilon;
    double delta_bar;
    double phi;
    double phi_bar;

    /// False if the matrix is singular or the preconditioner is not definite.
    [[nodiscard]] KRYLITH_HD bool sound() const {
        return is_finite(gamma) && gamma > 1e-15 * (std::fabs(epsilon) + std::fabs(delta));
    }
};

template <class T>
struct Scalars {
    Overlap<T> curvature;  ///< zᴴA z
    struct {
        Overlap<T> general;  ///< uᴴ M⁻¹ u, if M is not diagonal
        InnerProducts own;
    } sums;
    Factorisation last;
    double sign;  ///< makes a negative definite preconditioner positive
    int turned;   ///< the vectors have changed places with the old ones
    int owes;     ///< x and r lack the last step

    [[nodiscard]] KRYLITH_HD double alpha() const { return real(curvature.with_other) / last.beta / last.beta; }
    [[nodiscard]] KRYLITH_HD double delta() const { return last.cosine * last.delta_bar + last.sine * alpha(); }
    [[nodiscard]] KRYLITH_HD double weighted() const { return sums.own.weighted + real(sums.general.with_other); }

    [[nodiscard]] KRYLITH_HD Factorisation next() const {
        const double beta = std::sqrt(sign * weighted());
        const double gamma_bar = last.sine * last.delta_bar - last.cosine * alpha();
        const double gamma = std::sqrt(gamma_bar * gamma_bar + beta * beta);
        const double cosine = gamma_bar / gamma;
        const double sine = beta / gamma;
        return {.beta = beta,
                .old_beta = last.beta,
                .cosine = cosine,
                .sine = sine,
                .epsilon = last.next_epsilon,
                .delta = delta(),
                .gamma = gamma,
                .old_gamma = last.gamma,
                .next_epsilon = last.sine * beta,
                .delta_bar = -last.cosine * beta,
                .phi = cosine * last.phi_bar,
                .phi_bar = sine * last.phi_bar};
    }
};

/// u is the Lanczos vector times β, z = M⁻¹ u, and w is the direction in which x moves, times γ.
template <class T>
struct State {
    T* x;
    T* r;
    T* u;
    T* old_u;
    T* z;
    T* q;  ///< A z, and then a copy of u if M is not diagonal
    T* w;
    T* old_w;
    const T* scaling;
    bool general;

    /// Each step writes over the old vectors, which saves copies.
    [[nodiscard]] KRYLITH_HD State turned(bool odd) const {
        return odd ? State{x, r, old_u, u, z, q, old_w, w, scaling, general} : *this;
    }
    [[nodiscard]] KRYLITH_HD double weight(Index i) const { return scaling != nullptr ? magnitude(scaling[i]) : 1; }

    /// Makes z from an entry of the newest u, or leaves that where the preconditioner will find it.
    KRYLITH_HD void pass_on(Index i, T lanczos, double weight_here, T residual, InnerProducts& sums) const {
        (general ? q : z)[i] = weight_here * lanczos;
        if (!general) sums.weighted += weight_here * squared(lanczos);
        sums.uu += squared(lanczos);
        sums.ru += real(conjugate(residual) * lanczos);
        sums.rr += squared(residual);
    }
};

/// u = r, unless it resumes
template <class T>
struct FirstVector {
    using Sums = InnerProducts;
    State<T> v;
    bool resumes;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        if (!resumes) {
            v.u[i] = v.r[i];
            v.old_u[i] = v.w[i] = v.old_w[i] = 0;
        }
        v.pass_on(i, v.u[i], v.weight(i), v.r[i], sums);
    }
};

template <class T>
struct Open {
    Scalars<T>* scalars;
    Progress* progress;
    bool resumes;  ///< so that the factorisation is in place

    KRYLITH_HD void operator()(Team team) const {
        if (!team.leads()) return;
        progress->judge(std::sqrt(scalars->sums.own.rr));
        if (!resumes) {
            const double beta = std::sqrt(std::fabs(scalars->weighted()));
            scalars->sign = scalars->weighted() < 0 ? -1 : 1;
            scalars->last = {};
            scalars->last.beta = scalars->last.old_beta = scalars->last.phi_bar = beta;
            scalars->last.cosine = -1;
            progress->stop_if(!is_finite(beta) || beta == 0, breakdown);
        }
        scalars->last.gamma = scalars->last.old_gamma = 1;
        scalars->turned = scalars->owes = 0;
    }
};

/// x += (φ / γ) w,  r = s² r - (φ / γ) u, if that is still owed
template <class T>
struct Move {
    State<T> v;
    const Scalars<T>* scalars;
    double length = 0;
    double shrink = 1;

    KRYLITH_HD void prepare() {
        v = v.turned(scalars->turned != 0);
        if (scalars->owes == 0) return;
        length = scalars->last.phi / scalars->last.gamma;
        shrink = squared(scalars->last.sine);
    }
    /// Gives the new residual.
    KRYLITH_HD T take(Index i, T u, T w) const {
        const T x = v.x[i] + length * w;
        const T r = shrink * v.r[i] - length * u;
        v.x[i] = x;
        v.r[i] = r;
        return r;
    }
    KRYLITH_HD void operator()(Index i) const { take(i, v.u[i], v.w[i]); }
};

/// u = (A z - α u) / β - (β / old β) old u,  w = z / β - (δ / γ) w - (ε / old γ) old w. The step before could not move
/// x without the norm of its u, so that shares this pass.
template <class T>
struct Advance {
    using Sums = InnerProducts;
    Move<T> move;
    double of_z = 0;
    double of_u = 0;
    double of_old_u = 0;
    double of_w = 0;
    double of_old_w = 0;

    KRYLITH_HD void prepare() {
        move.prepare();
        const Scalars<T>& now = *move.scalars;
        of_z = now.sign / now.last.beta;
        of_u = now.alpha() / now.last.beta;
        of_old_u = now.last.beta / now.last.old_beta;
        of_w = now.delta() / now.last.gamma;
        of_old_w = now.last.next_epsilon / now.last.old_gamma;
    }
    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const State<T>& v = move.v;
        const T u = v.u[i];
        const T w = v.w[i];
        const double weight = v.weight(i);
        const T next_u = of_z * v.q[i] - of_old_u * v.old_u[i] - of_u * u;
        const T next_w = of_z * (v.general ? v.z[i] : weight * u) - of_w * w - of_old_w * v.old_w[i];
        v.pass_on(i, next_u, weight, move.take(i, u, w), sums);
        v.old_u[i] = next_u;
        v.old_w[i] = next_w;
    }
};

/// y = x / divisor
template <class T>
struct Divide {
    const T* x;
    T* y;
    double divisor;
    KRYLITH_HD void operator()(Index i) const { y[i] = x[i] / divisor; }
};

template <class T>
struct Conclude {
    Scalars<T>* scalars;
    Progress* progress;
    LanczosFactor factor;

    KRYLITH_HD void operator()(Team team) const {
        if (!team.leads()) return;
        const InnerProducts sums = scalars->sums.own;
        const Factorisation f = scalars->next();
        scalars->owes = f.sound() ? 1 : 0;
        if (!f.sound()) {
            progress->count_step(std::sqrt(sums.rr));
            progress->stop_if(true, breakdown);
            return;
        }
        // The norm of the new r follows from sums over the old one, which saves a reduction.
        const double of_r = f.sine * f.sine;
        const double of_u = -f.phi / f.gamma;
        progress->count_step(
            std::sqrt(std::fabs(of_r * of_r * sums.rr + 2 * of_r * of_u * sums.ru + of_u * of_u * sums.uu)));
        progress->stop_if(f.beta == 0, breakdown);
        factor.append(f.epsilon, f.delta, f.gamma);
        scalars->last = f;
        scalars->turned ^= 1;
    }
};

}  // namespace krylith::minres
