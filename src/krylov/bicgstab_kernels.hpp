#pragma once

#include "krylov/progress.hpp"
#include "linalg/product_kernels.hpp"

namespace krylith::bicgstab {

/// Each array has an entry for each right-hand side.
template <class T>
struct Scalars {
    template <class Value>
    using Each = Value[max_batch];

    Each<Overlap<T>> along;     ///< r̂ᴴv
    Each<Overlap<T>> across;    ///< sᴴt and tᴴt
    Each<Overlap<T>> residual;  ///< r̂ᴴr and rᴴr
    Each<T> rho;                ///< r̂ᴴr when p was made
    Each<double> squared_norm;  ///< of r
    Each<int> resting;          ///< it has converged, and waits for the others

    KRYLITH_HD static T finite_or_zero(T value) { return is_finite(value) ? value : T{0}; }
    [[nodiscard]] KRYLITH_HD T alpha(int j) const { return finite_or_zero(rho[j] / along[j].with_other); }
    [[nodiscard]] KRYLITH_HD T omega(int j) const {
        return finite_or_zero(conjugate(across[j].with_other) / across[j].squared_norm);
    }
    [[nodiscard]] KRYLITH_HD T beta(int j) const {
        return finite_or_zero(residual[j].with_other / rho[j] * (alpha(j) / omega(j)));
    }
};

/// s = r - α v, in place of r
template <class T>
struct HalfStep {
    T* r;
    const T* v;
    const Scalars<T>* scalars;
    int j;
    T alpha{};

    KRYLITH_HD void prepare() { alpha = scalars->alpha(j); }
    KRYLITH_HD void operator()(Index i) const { r[i] -= alpha * v[i]; }
};

/// x += M⁻¹ (α p + ω s),  r = s - ω t
template <class T>
struct FullStep {
    using Sums = Overlap<T>;
    T* x;
    T* r;
    const T* p;  ///< p and s, times M⁻¹ unless that is `scaling`
    const T* s;
    const T* scaling;
    const T* t;
    const T* shadow;
    const Scalars<T>* scalars;
    int j;
    T alpha{};
    T omega{};

    KRYLITH_HD void prepare() {
        alpha = scalars->alpha(j);
        omega = scalars->omega(j);
    }
    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const T move = (alpha * p[i] + omega * s[i]) * (scaling != nullptr ? scaling[i] : T{1});
        const T residual = r[i] - omega * t[i];
        sums.with_other += conjugate(shadow[i]) * residual;
        sums.squared_norm += squared(residual);
        x[i] += move;
        r[i] = residual;
    }
};

/// p = r + β (p - ω v)
template <class T>
struct UpdateDirection {
    T* p;
    const T* r;
    const T* v;
    const Scalars<T>* scalars;
    int j;
    T beta{};
    T omega{};

    KRYLITH_HD void prepare() {
        beta = scalars->beta(j);
        omega = scalars->omega(j);
    }
    KRYLITH_HD void operator()(Index i) const { p[i] = r[i] + beta * (p[i] - omega * v[i]); }
};

template <class T>
struct Conclude {
    Scalars<T>* scalars;
    int right_hand_sides;
    Progress* progress;
    bool stepped;

    KRYLITH_HD void operator()(Team team) const {
        team.share(0, right_hand_sides, [&](int j) { take_sums(j); });
        if (team.leads()) judge();
    }

    KRYLITH_HD void take_sums(int j) const {
        if (!stepped) {
            scalars->rho[j] = scalars->squared_norm[j];
        } else if (scalars->resting[j] == 0) {
            scalars->squared_norm[j] = scalars->residual[j].squared_norm;
            scalars->rho[j] = scalars->beta(j) != T{0} ? scalars->residual[j].with_other : T{0};
        }
        scalars->resting[j] = std::sqrt(scalars->squared_norm[j]) <= progress->goal.target ? 1 : 0;
    }

    KRYLITH_HD void judge() const {
        double largest = 0;
        bool broken = false;
        for (int j = 0; j < right_hand_sides; ++j) {
            raise_to(largest, is_finite(scalars->squared_norm[j]) ? scalars->squared_norm[j] : HUGE_VAL);
            broken = broken || (scalars->resting[j] == 0 && scalars->rho[j] == T{0});
        }
        stepped ? progress->count_step(std::sqrt(largest)) : progress->judge(std::sqrt(largest));
        progress->stop_if(broken, breakdown);
    }
};

}  // namespace krylith::bicgstab
