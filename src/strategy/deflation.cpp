#include "strategy/deflation.hpp"

#include "solve/earlier_solutions.hpp"
#include "solve/slow_modes.hpp"

namespace krylith {
namespace {

/// A solve of fewer steps shows too little of the modes, and has too little to gain.
constexpr Index many_steps = 40;
/// Until a solve has been that long, iterates are kept only from here on, so that a short one pays nothing.
constexpr Index first_step_kept = 30;
constexpr int most_modes = 24;
constexpr int usual_modes = 6;
/// A trial that fails wastes the time of about two solves.
constexpr int least_rest = 48;

/// What a GPU streams in the time of a launch or of a short message.
constexpr double bytes_of_a_launch = 5e6;
/// Nothing tells what the caller's operator costs. This is a stencil of 27 points.
constexpr double passes_of_an_operator = 40;

/// By how much deflation is likely to cut the steps. Taking a few modes off a spectrum without gaps gains a third or
/// so. Small eigenvalues that stand apart show in CG's taking far fewer steps than its condition allows. Other methods
/// tell nothing as sure, and gain more the longer they take.
double likely_gain(const MethodType& method, double condition, double steps, double gain) {
    constexpr double without_gap = 1.35;
    const double bound = 0.5 * std::sqrt(condition) * gain;
    return without_gap * std::max(1.0, method.descends() ? 0.5 * bound / steps : steps / 100);
}

/// The steps go with the root of the least eigenvalue that is left or, under restarts, with that value itself. Ritz
/// values from a few solves are too large and too far apart, so only a wide gap between them is believed. Elsewhere
/// they are taken to grow as those of a mesh do. Without a gap all may be small, and are kept if it `may_grow`.
int modes_worth_keeping(std::span<const double> sizes, int most, const StepPasses& passes, const MethodType& method,
                        bool may_grow) {
    constexpr double wide_gap = 5;
    const int found = static_cast<int>(sizes.size());
    double growth = 1;
    double least_cost = HUGE_VAL;
    int best = 1;
    for (int k = 1; k < found && k <= most; ++k) {
        const double gap = sizes[k] / sizes[k - 1];
        may_grow = may_grow && gap < wide_gap;
        growth *= gap >= wide_gap ? gap : std::pow((k + 1.0) / k, 0.8);
        const double cost = passes.factor_with(k) / (method.restarted ? growth : std::sqrt(growth));
        if (cost < least_cost) std::tie(least_cost, best) = std::pair(cost, k);
    }
    return may_grow ? std::min(found, most) : best;
}

}  // namespace

StepPasses::StepPasses(const Strategy& strategy, const MethodSpec& spec) {
    const Workload& work = strategy.workload();
    const Traits& traits = strategy.traits();
    const AttemptSpec& attempt = strategy.attempt();
    const double vector_bytes = std::max(work.rows, 1.0) * work.scalar_bytes;
    const double launch = traits.on_gpu ? bytes_of_a_launch / vector_bytes : 0;
    const double message = traits.ranks > 1 ? 2 * launch : 0;
    const double unseen = work.stored_values == 0 ? passes_of_an_operator : 0;
    const auto passes = [&](const MethodSpec& of) {
        const StepCost cost = step_cost(of, work);
        return cost.bytes / vector_bytes + cost.launches * launch + (cost.reductions + cost.halo_exchanges) * message +
               unseen * of.method->work(of, 0).products;
    };
    MethodSpec outer = spec;
    outer.mixed = spec.mixed && !attempt.preconditioner->single_inside;
    plain = passes(outer) + (attempt.cost.step - spec.method->relative_cost) * passes({method_named("cg"), spec.mixed});

    const double applications = spec.method->work(spec, 0).products;
    // A CPU reads tall blocks faster than anything else in a step, and has to widen those in single precision.
    const double width = !traits.on_gpu ? 0.6 : outer.mixed ? 0.5 : 1;
    deflating = applications * (6 * width + 5 * launch + message);
    each_mode = applications * (spec.method->descends() ? 2 : 3) * width;
}

template <Scalar T>
void Deflation<T>::prepare(Iteration<T>& iteration, const StepPasses& passes, int vectors, bool may_deflate) {
    const MethodSpec& spec = iteration.spec();
    const std::pair attempt(spec.method, &iteration.preconditioning().type());
    if (std::exchange(attempt_, attempt) != attempt) {
        forget();
        rest_ = failed_trials_ = 0;
    }
    passes_ = passes;
    // The iterates and the modes are each there twice, the deflation has two vectors for a mode, and GMRES is flexible.
    most_modes_ = std::min(most_modes, (vectors - 2 * RecycleSpace<T>::most - spec.restart) / 4);
    if (!iteration.can_deflate()) most_modes_ = 0;
    if (most_modes_ < usual_modes) forget();

    const bool refines = std::exchange(has_news_, false) && may_deflate;
    if (refines) refine(iteration);
    space_.forget_iterates();
    if (refines || iteration.has_modes() != (modes() > 0)) {
        if (!iteration.deflate_by(modes() > 0 ? &space_ : nullptr)) give_up();
    }
    const bool records = modes() > 0 ? refinements_ > 0 : rest_ == 0 && most_modes_ >= usual_modes;
    iteration.record_in(records ? &space_ : nullptr, modes() > 0 ? 0 : first_step_kept);
}

template <Scalar T>
void Deflation<T>::refine(Iteration<T>& iteration) {
    const MethodType& method = *iteration.spec().method;
    const Preconditioning<T>& m = iteration.preconditioning();
    const auto choose = [&](std::span<const double> sizes) {
        return modes_worth_keeping(sizes, most_modes_, passes_, method, losses_ == 0);
    };
    find_slow_modes(iteration.system().matrix().scaled(), space_, method.descends(), !m.type().diagonal || m.scales(),
                    choose);
    if (modes() == 0) give_up();
}

template <Scalar T>
void Deflation<T>::learn(const Iteration<T>& iteration, Index steps, double gain) {
    if (iteration.has_modes()) {
        judge(steps, gain);
    } else if (rest_ > 0) {
        --rest_;
    } else if (steps >= many_steps && gain > 1 && most_modes_ >= usual_modes) {
        consider(iteration, steps, gain);
    }
    has_news_ ? space_.add(steps, iteration.system().x()) : space_.forget_iterates();
}

template <Scalar T>
void Deflation<T>::consider(const Iteration<T>& iteration, Index steps, double gain) {
    const auto taken = static_cast<double>(steps);
    const Settings& settings = iteration.system().settings();
    // A later solve may start from nothing. Should deflation fail it, the limit must still allow a plain one.
    const double whole = taken * std::max(1.0, -std::log(std::max(settings.rtol, 1e-14)) / gain);
    most_steps_ =
        static_cast<Index>(std::min(1.25 * whole, static_cast<double>(settings.max_iterations) - 1.25 * whole));
    if (2 * most_steps_ < steps ||
        likely_gain(*iteration.spec().method, iteration.condition(), taken, gain) < passes_.factor_with(usual_modes)) {
        rest_ = least_rest;
        return;
    }
    pace_ = {taken / gain, taken / gain};
    has_news_ = true;
    refinements_ = 2;
    losses_ = 0;
    has_paid_ = false;
}

template <Scalar T>
void Deflation<T>::judge(Index steps, double gain) {
    constexpr Index telling_steps = 16;
    if (steps < telling_steps || !(gain > 1)) return;
    const double pace = static_cast<double>(steps) / gain;
    const bool pays = pace * passes_.factor_with(modes()) < pace_.plain;
    has_paid_ = has_paid_ || pays;
    losses_ = pays ? 0 : losses_ + 1;
    if (refinements_ > 0) {
        has_news_ = true;
        if (pace > 0.9 * pace_.best) --refinements_;
        pace_.best = std::min(pace_.best, pace);
    } else if (pace > 1.3 * pace_.best && steps >= many_steps) {  // the matrix or the right-hand sides have moved on
        refinements_ = 1;
        pace_.best = pace;
    }
    if (losses_ >= (refinements_ > 0 ? 4 : 2)) give_up();
}

// What has paid before is measured anew, since it may be the plain solves that have become slower.
template <Scalar T>
void Deflation<T>::give_up() {
    forget();
    rest_ = std::exchange(has_paid_, false) ? 0 : least_rest << std::min(failed_trials_++, 8);
}

template <Scalar T>
void Deflation<T>::follow(const EquilibratedMatrix<T>& from, const EquilibratedMatrix<T>& to) {
    space_.turn_to(to.scaled(), [&](T* vector) { change_units(vector, &from, &to); });
}

template <Scalar T>
bool Deflation<T>::forget() {
    const bool held = modes() > 0 || !space_.iterations().empty();
    space_.forget_iterates();
    space_.keep({});
    has_news_ = false;
    return held;
}

#define INSTANTIATE(T) template class Deflation<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
