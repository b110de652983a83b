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
    Overlap<T> curvature;  ///< α = zᴴA z
    struct {
        Overlap<T> general;  ///< uᴴ M⁻¹ u, if M is not diagonal
        InnerProducts own;
    } sums;
    Factorisation last;
    double sign;  ///< makes a negative definite preconditioner positive

    [[nodiscard]] KRYLITH_HD double weighted() const { return sums.own.weighted + real(sums.general.with_other); }

    [[nodiscard]] KRYLITH_HD Factorisation next() const {
        const double alpha = real(curvature.with_other);
        const double beta = std::sqrt(sign * weighted());
        const double gamma_bar = last.sine * last.delta_bar - last.cosine * alpha;
        const double gamma = std::sqrt(gamma_bar * gamma_bar + beta * beta);
        const double cosine = gamma_bar / gamma;
        const double sine = beta / gamma;
        return {.beta = beta,
                .old_beta = last.beta,
                .cosine = cosine,
                .sine = sine,
                .epsilon = last.next_epsilon,
                .delta = last.cosine * last.delta_bar + last.sine * alpha,
                .gamma = gamma,
                .next_epsilon = last.sine * beta,
                .delta_bar = -last.cosine * beta,
                .phi = cosine * last.phi_bar,
                .phi_bar = sine * last.phi_bar};
    }
};

/// u is the Lanczos vector before it is normalised, z = M⁻¹ u / β, and w is the direction in which x moves.
template <class T>
struct State {
    T* x;
    T* r;
    T* u;
    T* old_u;
    T* z;
    T* q;  ///< A z, and then M⁻¹ u if M is not diagonal
    T* w;
    T* old_w;
    const T* scaling;
    bool general;

    [[nodiscard]] KRYLITH_HD double weight(Index i) const { return scaling != nullptr ? magnitude(scaling[i]) : 1; }
    [[nodiscard]] KRYLITH_HD T preconditioned(Index i) const { return general ? q[i] : weight(i) * u[i]; }

    KRYLITH_HD void add(Index i, T lanczos, InnerProducts& sums) const {
        const T residual = r[i];
        if (!general) sums.weighted += weight(i) * squared(lanczos);
        sums.uu += squared(lanczos);
        sums.ru += real(conjugate(residual) * lanczos);
        sums.rr += squared(residual);
    }
};

/// u = r
template <class T>
struct FirstVector {
    using Sums = InnerProducts;
    State<T> v;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        v.add(i, v.r[i], sums);
        v.u[i] = v.r[i];
        v.old_u[i] = v.w[i] = v.old_w[i] = 0;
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
        if (resumes) return;
        const double beta = std::sqrt(std::fabs(scalars->weighted()));
        scalars->sign = scalars->weighted() < 0 ? -1 : 1;
        scalars->last = {};
        scalars->last.beta = scalars->last.old_beta = scalars->last.phi_bar = beta;
        scalars->last.cosine = -1;
        progress->stop_if(!is_finite(beta) || beta == 0, breakdown);
    }
};

/// z = M⁻¹ u / β
template <class T>
struct FirstDirection {
    State<T> v;
    const Scalars<T>* scalars;
    KRYLITH_HD void operator()(Index i) const { v.z[i] = v.preconditioned(i) * (scalars->sign / scalars->last.beta); }
};

/// u = A z - (α / β) u - (β / old β) old u
template <class T>
struct Orthogonalise {
    using Sums = InnerProducts;
    State<T> v;
    const Scalars<T>* scalars;
    double of_current = 0;
    double of_old = 0;

    KRYLITH_HD void prepare() {
        of_current = real(scalars->curvature.with_other) / scalars->last.beta;
        of_old = scalars->last.beta / scalars->last.old_beta;
    }
    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const T current = v.u[i];
        const T next = v.q[i] - of_old * v.old_u[i] - of_current * current;
        v.add(i, next, sums);
        v.old_u[i] = current;
        v.u[i] = next;
    }
};

/// w = (z - δ w - ε old w) / γ,  x += φ w,  r = s² r - (φ / γ) u,  z = M⁻¹ u / β
template <class T>
struct Update {
    State<T> v;
    const Scalars<T>* scalars;
    Factorisation f{};
    double inverse_gamma = 0;
    double inverse_beta = 0;

    KRYLITH_HD void prepare() {
        f = scalars->next();
        inverse_gamma = f.sound() ? 1 / f.gamma : 0;
        inverse_beta = f.beta > 0 ? scalars->sign / f.beta : 0;
    }
    KRYLITH_HD void operator()(Index i) const {
        if (inverse_gamma == 0) return;
        const T old_direction = v.w[i];
        const T direction = (v.z[i] - f.delta * old_direction - f.epsilon * v.old_w[i]) * inverse_gamma;
        const T x = v.x[i] + f.phi * direction;
        const T r = f.sine * f.sine * v.r[i] - f.phi * inverse_gamma * v.u[i];
        const T z = v.preconditioned(i) * inverse_beta;
        v.old_w[i] = old_direction;
        v.w[i] = direction;
        v.x[i] = x;
        v.r[i] = r;
        v.z[i] = z;
    }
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
    }
};

}  // namespace krylith::minres
