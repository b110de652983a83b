#include "solve/verified_solve.hpp"

#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"

namespace krylith {
namespace {

/// Restarts in a row that may gain nothing before the method's failure stands.
constexpr int most_futile_restarts = 3;

/// The target is corrected when the residual has come within this factor of it, and then within the factor's root.
constexpr double probe_distance = 1e3;

}  // namespace

template <Scalar T>
VerifiedSolve<T>::VerifiedSolve(ScaledSystem<T>& system, int later_solves)
    : system_(system),
      context_(system.matrix().given().context()),
      rows_(system.matrix().given().rows()),
      residual_(system.begin()),
      convergence_{
          .later_solves = later_solves, .b_norm = system.b_norm(), .history = ConvergenceHistory(residual_.norm)} {}

template <Scalar T>
void VerifiedSolve<T>::start_at(const Residual& residual, bool must_step) {
    residual_ = residual;
    convergence_.history = ConvergenceHistory(residual.norm);
    must_step_ = must_step && residual.suffices;
}

template <Scalar T>
void VerifiedSolve<T>::resume(SavedIteration<T> saved) {
    convergence_.set_relative_history(saved.state->history, saved.state->attempt_start, saved.state->attempt_residual);
    saved_ = saved;
    continues_attempt_ = true;
}

template <Scalar T>
bool VerifiedSolve<T>::start_from(std::initializer_list<const T*> iterates, const std::vector<double>& history) {
    convergence_.set_relative_history(history, 0, history.front());
    for (const T* iterate : iterates) {
        if (residual_.suffices) break;
        system_.copy(system_.verified(), system_.x());
        context_.device().run(rows_, Rescale<T>{iterate, system_.x(), 0, convergence_.b_norm});
        if (const Residual residual = system_.verify(); residual.beats(residual_)) {
            residual_ = residual;
        } else {
            system_.copy(system_.x(), system_.verified());
        }
    }
    // One that was left far from its goal may get another attempt, which is not to be judged by those steps.
    return continues_attempt_ = residual_.suffices || residual_.norm <= 10 * residual_.target;
}

template <Scalar T>
Stop VerifiedSolve<T>::attempt(Iteration<T>& iteration, const IterationObserver& observer) {
    const Device::Phase phase(context_.device(), "solve");
    if (!std::exchange(continues_attempt_, false)) convergence_.history.begin_attempt(residual_.norm);
    convergence_.start_timing();
    const Stop stop = restart_until_done(iteration, observer);
    if (FactorFindings found = iteration.preconditioning().findings(); found.condition > 0)
        iteration.findings().factors = std::move(found);
    residual_ = system_.settle(residual_);
    // Short of a jump, an x that passes is not worth another attempt.
    return residual_.suffices || (residual_.passes && !system_.has_jump()) ? converged : stop;
}

template <Scalar T>
Stop VerifiedSolve<T>::restart_until_done(Iteration<T>& iteration, const IterationObserver& observer) {
    const Index limit = system_.settings().max_iterations;
    const bool probes_early = system_.matrix().is_scaled() || system_.has_jump();
    // What a cycle of refinement with exact factors leaves of a lower aim than the tolerance is rounding.
    const Preconditioning<T>& m = iteration.preconditioning();
    const bool refines = m.type().exact && !m.findings().single;
    for (int futile = 0; !residual_.suffices || must_step_;) {
        if (std::exchange(must_step_, false)) residual_.target = std::min(residual_.target, 0.9 * residual_.norm);
        if (convergence_.history.iterations() >= limit) return iteration_limit;
        if (!iteration.ready()) return stagnation;
        const double before = saved_ ? HUGE_VAL : residual_.norm;  // a resumed method began elsewhere
        system_.align();
        system_.copy(system_.verified(), system_.x());
        convergence_.best_estimate = residual_.norm;
        convergence_.target = residual_.target;
        next_probe_ = std::max(probe_distance * residual_.target, probes_early ? 1e-4 * residual_.norm : 0);
        start(iteration, convergence_, saved_);
        const Stop stop = iteration.run(convergence_, [&] {
            if (refines && system_.probe().passes) return converged;
            if (iteration.method().state().residual <= next_probe_) correct_target(iteration.method());
            return observer(convergence_.outlook(limit));
        });
        residual_ = settle_on_best();
        if (residual_.suffices || stop == iteration_limit) continue;
        if (is_by_observer(stop)) return stop;
        if (refines && residual_.passes) return converged;

        // A claim that was only just wrong needs a few more steps, and no other method.
        const bool gained = residual_.norm < 0.9 * before;
        if ((stop != converged || !gained) && iteration.fall_back(stop)) continue;
        futile = gained ? 0 : futile + 1;
        const bool would_repeat = residual_.norm == before || stop == stagnation;
        if (would_repeat || futile == most_futile_restarts) return stop == breakdown ? breakdown : stagnation;
    }
    return converged;
}

/// Where the rows differ in size, the method's norm does not tell when the residual will pass. A look at the true one
/// spares it a restart, which matters once it has taken some steps.
template <Scalar T>
void VerifiedSolve<T>::correct_target(Method& method) {
    constexpr Index steps_worth_keeping = 32;
    const bool scaled = system_.matrix().is_scaled() || system_.has_jump();
    const bool uneven = system_.matrix().equilibration().spread > Tolerance::slack;
    if (!scaled && (!uneven || convergence_.history.attempt_iterations() < steps_worth_keeping)) return;
    const Residual now = system_.probe();
    if (!std::isfinite(now.norm)) return;
    const double residual = method.state().residual;
    const bool plain_decides = !scaled && now.relative.equilibrated <= now.relative.plain;
    convergence_.target = now.target;
    method.retarget(now.target);
    const double next = std::min(residual / std::sqrt(probe_distance), probe_distance * now.target);
    next_probe_ = plain_decides ? 0 : std::max(next, 1e-4 * residual);
}

/// Leaves in x the best of the latest iterate, the one that the method thought best, and the one that it started
/// from, and returns its residual. A method's account of an iterate can be wholly wrong.
template <Scalar T>
Residual VerifiedSolve<T>::settle_on_best() {
    Residual best = residual_;
    const auto weigh = [&] {
        const Residual residual = system_.verify();
        if (!residual.beats(best)) return false;
        best = residual;
        return true;
    };
    const bool latest_wins = weigh();
    if (latest_wins && (best.suffices || best.norm <= convergence_.best_estimate)) return best;
    if (latest_wins) system_.copy(system_.verified(), system_.x());
    if (convergence_.best_estimate < residual_.norm) {
        system_.copy(system_.x(), system_.best());
        if (weigh()) return best;
    }
    system_.copy(system_.x(), system_.verified());
    return best;
}

template <Scalar T>
std::optional<const T*> VerifiedSolve<T>::best_so_far() {
    const T* best = set_aside_is_better() ? set_aside_->first.data() : system_.verified();
    double lowest = set_aside_is_better() ? set_aside_->second.norm : residual_.norm;
    const auto weigh = [&](const T* iterate) {
        if (!system_.in_user_units(iterate)) return;
        const double residual = system_.residual_norm(system_.b(), iterate);
        if (residual < lowest) std::tie(best, lowest) = std::pair(iterate, residual);
    };
    weigh(system_.x());
    if (convergence_.best_estimate < lowest) weigh(system_.best());
    return system_.in_user_units(best);
}

template <Scalar T>
bool VerifiedSolve<T>::prepare_retry(const MethodType& failed) {
    // What rounding leaves of a sound x stays below the first. CG descends in energy, so its x is sound at any size.
    constexpr double ordinary = 1e-10;
    constexpr double largest_floor = 1e-4;
    if (residual_.passes) return true;
    const Residual level = system_.rounding_level();
    // An x that has grown along a nearly null direction has a floor of its own making. One from a fresh start would
    // not have the same.
    const bool is_sound =
        failed.descends() || reached() <= ordinary || (set_aside_ && 10 * residual_.norm >= set_aside_->second.norm);
    if (is_sound && reached() <= largest_floor && system_.tolerance().is_at_floor(residual_.relative, level.relative))
        return false;
    if (!(Tolerance::rounding_margin * level.norm > std::max(residual_.target, ordinary * convergence_.b_norm)))
        return true;
    if (!set_aside_ || residual_.beats(set_aside_->second)) {
        context_.ranks().agree([&] { set_aside_.emplace(Buffer<T>(context_.device(), rows_), residual_); });
        set_aside_->first.copy_from(system_.x());
    }
    context_.device().zero(system_.x(), rows_ * sizeof(T));
    residual_ = system_.verify();
    return true;
}

template <Scalar T>
Outcome VerifiedSolve<T>::end(Stop stop, Iteration<T>* last) {
    if (set_aside_is_better()) {
        system_.copy(system_.x(), set_aside_->first.data());
        residual_ = set_aside_->second;
    }
    Outcome outcome{.stop = stop, .history = convergence_.relative_history(), .accuracy = accuracy(last)};
    if (!residual_.passes)
        outcome.at_rounding_level =
            system_.tolerance().is_at_floor(residual_.relative, system_.rounding_level().relative);
    const auto [removed, unreachable] = system_.end(residual_);
    // A solve that was stopped on its way to a lower aim has to go on.
    if (!is_by_observer(stop) && residual_.passes != (stop == converged))
        outcome.stop = residual_.passes ? converged : stagnation;
    outcome.removed = removed;
    outcome.unreachable = unreachable;
    outcome.residual = reached();
    outcome.history.back() = residual_.relative.plain;
    if (last != nullptr) last->forget_recycle_space();
    return outcome;
}

// The error is A⁻¹ r. Where M is made of factors, M⁻¹ r gives that, but for what the method has seen M to miss.
template <Scalar T>
Accuracy VerifiedSolve<T>::accuracy(const Iteration<T>* last) {
    // A method has mostly resolved the small eigenvalues that it has seen, so they do not count in full.
    const double unresolved = last != nullptr ? std::pow(std::max(last->condition(), 1.0), 0.8) : 1;
    const double across_jump = system_.error_across_jump(residual_);
    Accuracy found{residual_.relative.equilibrated, residual_.passes && residual_.waived, residual_.growth,
                   std::max(unresolved * residual_.backward, across_jump)};
    if (last == nullptr || !last->preconditioning().type().factored || !residual_.passes || residual_.growth == 0)
        return found;
    const Preconditioning<T>& m = last->preconditioning();
    // Exact factors tell the condition, which mostly spares a solve for each right-hand side.
    constexpr double harmless = 1e-4;
    if (const double bound = unresolved * last->findings().factors.condition * residual_.relative.equilibrated;
        m.type().exact && bound > 0 && bound < harmless) {
        found.error = bound;
        return found;
    }
    if (const double size = norm(context_, system_.x(), rows_); size > 0)
        found.error =
            std::max(unresolved * m.response_to(system_.scaled_residual()) / size, m.type().exact ? 0 : across_jump);
    return found;
}

#define INSTANTIATE(T) template class VerifiedSolve<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
