#pragma once

#include "krylov/progress.hpp"
#include "linalg/product_kernels.hpp"

namespace krylith::bicgstab {

template <class T>
struct Scalars {
    Overlap<T> along;     ///< r̂ᴴv
    Overlap<T> across;    ///< sᴴt and tᴴt
    Overlap<T> residual;  ///< r̂ᴴr and rᴴr
    T rho;                ///< r̂ᴴr when p was made

    KRYLITH_HD static T finite_or_zero(T value) { return is_finite(value) ? value : T{0}; }
    [[nodiscard]] KRYLITH_HD T alpha() const { return finite_or_zero(rho / along.with_other); }
    [[nodiscard]] KRYLITH_HD T omega() const {
        return finite_or_zero(conjugate(across.with_other) / across.squared_norm);
    }
    [[nodiscard]] KRYLITH_HD T beta() const { return finite_or_zero(residual.with_other / rho * (alpha() / omega())); }
};

/// s = r - α v, in place of r
template <class T>
struct HalfStep {
    T* r;
    const T* v;
    const Scalars<T>* scalars;
    T alpha{};

    KRYLITH_HD void prepare() { alpha = scalars->alpha(); }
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
    T alpha{};
    T omega{};

    KRYLITH_HD void prepare() {
        alpha = scalars->alpha();
        omega = scalars->omega();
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
    T beta{};
    T omega{};

    KRYLITH_HD void prepare() {
        beta = scalars->beta();
        omega = scalars->omega();
    }
    KRYLITH_HD void operator()(Index i) const { p[i] = r[i] + beta * (p[i] - omega * v[i]); }
};

template <class T>
struct Conclude {
    Scalars<T>* scalars;
    Progress* progress;
    bool stepped;

    KRYLITH_HD void operator()(Team team) const {
        if (!team.leads()) return;
        const Overlap<T> sums = scalars->residual;
        if (stepped) {
            progress->count_step(std::sqrt(sums.squared_norm));
            progress->stop_if(scalars->beta() == T{0}, breakdown);
        } else {
            progress->judge(std::sqrt(sums.squared_norm));
        }
        scalars->rho = stepped ? sums.with_other : T{sums.squared_norm};
    }
};

}  // namespace krylith::bicgstab
