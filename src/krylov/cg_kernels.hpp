#pragma once

// C is the type of the step lengths. It is double for CG, whose form is xᴴy, and complex for COCG, whose
// form is xᵀy. The comments speak of the first.

#include "device/row_groups.hpp"
#include "krylov/condition.hpp"
#include "krylov/residual_replacement.hpp"

namespace krylith::cg {

template <class C>
struct ResidualSums {
    C weighted;   ///< rᴴ M⁻¹ r, if M is diagonal
    double norm;  ///< rᴴr
    double gap;   ///< the square of how far a replacement moved r
};

/// In a long run of steps, x takes this many directions in one pass.
inline constexpr int deferred_steps = 4;

/// Each array has an entry for each right-hand side.
template <class C>
struct Scalars {
    template <class Value>
    using Each = Value[max_batch];

    Each<C> curvature;  ///< pᴴA p
    struct {
        Each<C> general;  ///< rᴴ M⁻¹ r, if M is not diagonal
        Each<ResidualSums<C>> own;
    } residual;
    Each<C> rho;                   ///< rᴴ M⁻¹ r when p was made
    Each<double> norm;             ///< of r
    Each<int> resting;             ///< it has converged, and waits for the others
    Each<C> owed[deferred_steps];  ///< the step lengths that x has yet to take, or zeros
    int ending;                    ///< see ForeseeEnd
    double coupling;               ///< see LanczosFactor::append_cg_step

    [[nodiscard]] KRYLITH_HD C new_rho(int j) const { return residual.own[j].weighted + residual.general[j]; }
    [[nodiscard]] KRYLITH_HD C alpha(int j) const {
        const C length = rho[j] / curvature[j];
        return is_finite(length) ? length : C{0};
    }
};

/// If M is diagonal, z = M⁻¹ r is stored in place of r, so that only one pass of a step reads M. Otherwise M counts as
/// the identity here, and its part of the sums comes from elsewhere.
template <class S>
struct Residual {
    using T = Wide<S>;
    S* stored;
    const S* scaling;  ///< null if every entry is `constant`
    T constant;
    bool diagonal;

    [[nodiscard]] KRYLITH_HD T weight(Index i) const { return scaling != nullptr ? widen(scaling[i]) : constant; }

    template <class C>
    KRYLITH_HD void add(T z, T weight, ResidualSums<C>& sums) const {
        const T r = z / weight;
        sums.norm += squared(r);
        if constexpr (is_complex<C>) {
            sums.weighted += diagonal ? r * z : C{0};
        } else {
            sums.weighted += diagonal ? real(conjugate(r) * z) : 0;
        }
    }
};

/// Whether any entry differs from the first.
template <class T>
struct Varies {
    using Maxima = double;
    const T* x;
    KRYLITH_HD void operator()(Index i, Maxima& varies) const { raise_to(varies, x[i] == x[0] ? 0 : 1); }
};

/// r -= α q
template <class S, class C>
struct UpdateResidual {
    using Sums = ResidualSums<C>;
    Residual<S> r;
    const S* q;
    const Scalars<C>* scalars;
    int j;
    C alpha = 0;

    KRYLITH_HD void prepare() { alpha = scalars->alpha(j); }
    template <int Rows>
    KRYLITH_HD void update(Index first, Sums& sums) const {
        using Group = RowGroup<S, Rows>;
        Group stored = Group::load(r.stored + first);
        const Group product = Group::load(q + first);
        const Group scaling = r.scaling != nullptr ? Group::load(r.scaling + first) : Group{};
        for (int i = 0; i < Rows; ++i) {
            const Wide<S> weight = r.scaling != nullptr ? widen(scaling.of[i]) : r.constant;
            const Wide<S> z = widen(stored.of[i]) - alpha * weight * widen(product.of[i]);
            stored.of[i] = static_cast<S>(z);
            r.add(z, weight, sums);
        }
        stored.store(r.stored + first);
    }
};

/// x += α p,  p = z + β p
template <class S, class C>
struct UpdateDirection {
    Wide<S>* x;
    S* p;
    const S* z;
    const Scalars<C>* scalars;
    int j;
    C alpha = 0;
    C beta = 0;

    KRYLITH_HD void prepare() {
        alpha = scalars->alpha(j);
        beta = scalars->new_rho(j) / scalars->rho[j];
    }
    template <int Rows>
    KRYLITH_HD void update(Index first) const {
        auto directions = RowGroup<S, Rows>::load(p + first);
        const auto steepest = RowGroup<S, Rows>::load(z + first);
        auto iterates = RowGroup<Wide<S>, Rows>::load(x + first);
        for (int i = 0; i < Rows; ++i) {
            const Wide<S> direction = widen(directions.of[i]);
            iterates.of[i] += alpha * direction;
            directions.of[i] = static_cast<S>(widen(steepest.of[i]) + beta * direction);
        }
        iterates.store(x + first);
        directions.store(p + first);
    }
};

/// next = z + β p
template <class S, class C>
struct NextDirection {
    const S* p;
    S* next;
    const S* z;
    const Scalars<C>* scalars;
    int j;
    C beta = 0;

    KRYLITH_HD void prepare() { beta = scalars->new_rho(j) / scalars->rho[j]; }
    template <int Rows>
    KRYLITH_HD void update(Index first) const {
        auto directions = RowGroup<S, Rows>::load(p + first);
        const auto steepest = RowGroup<S, Rows>::load(z + first);
        for (int i = 0; i < Rows; ++i) {
            directions.of[i] = static_cast<S>(widen(steepest.of[i]) + beta * widen(directions.of[i]));
        }
        directions.store(next + first);
    }
};

/// x += Σ α p, over the steps that it is owed
template <class S, class C>
struct TakeOwedSteps {
    Wide<S>* x;
    const S* first;  ///< direction
    Index stride;    ///< to the next
    const Scalars<C>* scalars;
    int j;
    C alphas[deferred_steps] = {};

    KRYLITH_HD void prepare() {
        for (int k = 0; k < deferred_steps; ++k) alphas[k] = scalars->owed[k][j];
    }
    KRYLITH_HD void operator()(Index i) const {
        if (alphas[0] == C{0}) return;
        S directions[deferred_steps];
        for (int k = 0; k < deferred_steps; ++k) directions[k] = alphas[k] != C{0} ? first[i + k * stride] : S{0};
        Wide<S> sum = x[i];
        for (int k = 0; k < deferred_steps; ++k) sum += alphas[k] * widen(directions[k]);
        x[i] = sum;
    }
};

/// r = exact
template <class S, class C>
struct AdoptResidual {
    using Sums = ResidualSums<C>;
    const Wide<S>* exact;
    Residual<S> r;
    bool replaces;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const Wide<S> weight = r.weight(i);
        const Wide<S> adopted = exact[i];
        if (replaces) sums.gap += squared(adopted - widen(r.stored[i]) / weight);
        r.stored[i] = static_cast<S>(weight * adopted);
        r.add(weight * adopted, weight, sums);
    }
};

/// earlier = narrow = x - earlier, rounded to S
template <class S>
struct TakeChange {
    const Wide<S>* x;
    Wide<S>* earlier;
    S* narrow;

    KRYLITH_HD void operator()(Index i) const {
        narrow[i] = static_cast<S>(x[i] - earlier[i]);
        earlier[i] = widen(narrow[i]);
    }
};

/// Whether the method has stopped, or all its residuals are so small that this step will stop it.
template <class C>
struct ForeseeEnd {
    Scalars<C>* scalars;
    int right_hand_sides;
    const Progress* progress;

    KRYLITH_HD void operator()(Team team) const {
        if (!team.leads()) return;
        bool all = true;
        for (int j = 0; j < right_hand_sides; ++j)
            all =
                all && (scalars->resting[j] != 0 || std::sqrt(scalars->residual.own[j].norm) <= progress->goal.target);
        scalars->ending = all || progress->stop != running ? 1 : 0;
    }
};

template <class C>
struct Conclude {
    Scalars<C>* scalars;
    int right_hand_sides;
    Progress* progress;
    LanczosFactor factor;  ///< of the first right-hand side
    bool stepped;
    int owed_step = -1;  ///< which one this was, if x has not taken it

    KRYLITH_HD void operator()(Team team) const {
        if (!team.leads()) return;
        double largest = 0;
        Stop trouble = running;
        for (int j = 0; j < right_hand_sides; ++j) {
            if (scalars->resting[j] == 0) conclude(j, trouble);
            const double norm = scalars->norm[j];
            raise_to(largest, is_finite(norm) ? norm : HUGE_VAL);
        }
        stepped ? progress->count_step(largest) : progress->judge(largest);
        progress->stop_if(trouble != running, trouble);
    }

    KRYLITH_HD void conclude(int j, Stop& trouble) const {
        const ResidualSums<C> sums = scalars->residual.own[j];
        const C rho = scalars->new_rho(j);
        const C alpha = scalars->alpha(j);
        if constexpr (!is_complex<C>) {
            if (stepped && j == 0) factor.append_cg_step(alpha, rho / scalars->rho[j], scalars->coupling);
        }
        if (owed_step >= 0) scalars->owed[owed_step][j] = alpha;
        scalars->rho[j] = rho;
        scalars->norm[j] = std::sqrt(sums.norm);
        scalars->resting[j] = scalars->norm[j] <= progress->goal.target ? 1 : 0;
        if (scalars->resting[j] != 0) return;
        if (rho == C{0} || (stepped && alpha == C{0})) trouble = breakdown;
        if (!stepped && parted(sums.gap, sums.norm)) trouble = imprecise;
    }
};

}  // namespace krylith::cg
