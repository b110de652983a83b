#include "solver/driver.hpp"

#include "krylov/methods.hpp"
#include "linalg/stack.hpp"
#include "linalg/vectors.hpp"
#include "precond/jacobi.hpp"
#include "solver/driver_run.hpp"
#include "solver/solver_kernels.hpp"

namespace krylith {
namespace {

/// Restarts in a row that may gain nothing before the method's failure stands.
constexpr int most_futile_restarts = 3;

/// A residual within this factor of what the rounding of x causes cannot be expected to fall.
constexpr double rounding_margin = 8;

/// Long enough to hide the wait between batches, and short enough to show progress. It does not depend on
/// any timing, since where a batch ends decides where a residual is replaced.
Index largest_batch_for(Index stored_values) { return std::clamp<Index>(4'000'000'000 / (stored_values + 1), 16, 64); }

}  // namespace

template <Scalar T>
Driver<T>::Driver(Matrix<T>& a, const Settings& settings, bool leaves_bookmarks)
    : a_(a),
      context_(a.context()),
      settings_(settings),
      leaves_bookmarks_(leaves_bookmarks),
      largest_batch_(largest_batch_for(context_.ranks().max(a.cost().stored_values))),
      waypoints_(a),
      squared_norm_(context_.device()) {}

template <Scalar T>
Driver<T>::~Driver() = default;

template <Scalar T>
void Driver<T>::adopt(const Recipe<T>& recipe, Tuner tuner) {
    method_.reset();
    wide_ = {};
    narrow_ = {};
    waypoints_ = Waypoints<T>(a_);
    deflates_ = false;
    spectrum_ = {};
    recipe_ = recipe;
    tuner_ = std::move(tuner);
    scaling_ = recipe.kind == PreconditionerKind::jacobi ? jacobi(a_) : Buffer<T>();
    make_method();
}

template <Scalar T>
void Driver<T>::set_null_space(NullSpace<T> space, bool named) {
    null_space_.emplace(std::move(space));
    findings_.null_space_named = named;
}

template <Scalar T>
template <Scalar S>
Problem<S> Driver<T>::problem() const {
    const auto& [plain, stand_in] = std::get<const Preconditioner<S>&>(std::tie(wide_, narrow_));
    Operator<S>* preconditioner = stand_in ? stand_in.get() : plain.get();
    if (!in_step()) return {a_, b_.data(), x_.data(), scaling_.data(), preconditioner};
    const Several& all = *several_;
    if (all.stack) return {*all.stack, all.b.data, all.x.data, all.scaling.data(), preconditioner};
    return {a_, all.b.data, all.x.data, scaling_.data(), preconditioner, all.b.columns, all.b.stride};
}

template <Scalar T>
template <Scalar S>
void Driver<T>::make_preconditioner_as(Preconditioner<S>& preconditioner) {
    preconditioner.stand_in.reset();
    if (!preconditioner.plain) {
        wide_ = {};
        narrow_ = {};
        preconditioner.plain = make_preconditioner<S>(a_, recipe_);
        const auto* factored = dynamic_cast<const HostSolve<S>*>(preconditioner.plain.get());
        if (factored != nullptr && factored->findings().condition > 0) findings_.factors = factored->findings();
    }
    if (deflates_ && recipe_.definite) {
        preconditioner.stand_in = waypoints_.deflate_definite(*preconditioner.plain);
    } else if (deflates_ && tuner_->plan().method == MethodKind::cocg) {
        preconditioner.stand_in = waypoints_.deflate_symmetric(*preconditioner.plain);
    } else if constexpr (!is_single<S>) {
        if (deflates_) preconditioner.stand_in = waypoints_.deflate(*preconditioner.plain);
    }
    deflates_ = preconditioner.stand_in != nullptr;
    if (parts() > 1 && preconditioner.plain)
        context_.ranks().agree([&] { preconditioner.stand_in = stack_operator(*preconditioner.plain, parts()); });
}

/// Keeps the preconditioner, unless the precision has changed.
template <Scalar T>
void Driver<T>::make_method() {
    const Plan& plan = tuner_->plan();
    method_.reset();
    if (plan.mixed) {
        make_preconditioner_as(narrow_);
    } else {
        make_preconditioner_as(wide_);
    }
    if (!has_vectors_) {  // only now, since a preconditioner's set-up needs more memory than it keeps
        context_.ranks().agree([&] {
            for (Buffer<T>* vector : {&b_, &x_, &verified_, &best_, &residual_})
                *vector = Buffer<T>(context_.device(), a_.rows());
        });
        has_vectors_ = true;
    }
    const auto make = [&]<Scalar S>(const Problem<S>& system) {
        if (plan.method == MethodKind::cocg) return make_cocg(system);
        return plan.method == MethodKind::cg ? make_cg(system)
                                             : make_gmres(system, plan.restart, plan.basis, spectrum_);
    };
    std::unique_ptr<Method> made;  // so that all ranks have one, or none
    context_.ranks().agree([&] {
        made = plan.method == MethodKind::bicgstab ? make_bicgstab(problem<T>())
               : plan.method == MethodKind::minres ? make_minres(problem<T>())
               : plan.pipelined                    ? make_pipelined_cg(problem<T>())
               : plan.mixed                        ? make(problem<Narrow<T>>())
                                                   : make(problem<T>());
    });
    method_ = std::move(made);
}

template <Scalar T>
void Driver<T>::begin(int later_solves) {
    Device& device = context_.device();
    const Index rows = a_.rows();
    run_ = std::make_unique<Run>();
    Run& run = *run_;
    run.later_solves = later_solves;
    const double largest = largest_part(context_, b(), rows, "the right-hand side");
    const bool guessed = largest_part(context_, x(), rows, "the initial guess") > 0;
    if (largest == 0) {
        x_.zero();
        return;
    }
    const int exponent = std::ilogb(largest);
    scale_by_power_of_two(device, b(), rows, -exponent);
    run.x_exponent = exponent - a_.exponent();
    run.residual = run.b_norm = norm(context_, b(), rows);
    const double absolute = std::ldexp(settings_.atol, -exponent);
    run.target = run.tolerance = std::max(settings_.rtol * run.b_norm, absolute);
    if (null_space_) remove_null_space(run);
    if (findings_.null_space_named) run.target = run.tolerance = std::max(settings_.rtol * run.b_norm, absolute);

    if (guessed) {
        scale_by_power_of_two(device, x(), rows, -run.x_exponent);
        const double of_guess = true_residual(run);
        if (of_guess * epsilon<T> <= run.residual && run.residual > 0) {
            run.residual = of_guess;
        } else {
            x_.zero();  // a guess whose rounding alone outweighs b is worse than none
        }
    }
    run.history = ConvergenceHistory(run.residual);
}

// A method that is given a part of b outside the range of A diverges once the rest of its residual is smaller.
template <Scalar T>
void Driver<T>::remove_null_space(Run& run) {
    const double whole_norm = run.b_norm;
    if (!findings_.null_space_named) {
        context_.ranks().agree([&] { run.whole_b.emplace(context_.device(), a_.rows()); });
        run.whole_b->copy_from(b());
    }
    const double removed = null_space_->project_out(b());
    run.removed = removed / whole_norm;
    run.residual = norm(context_, b(), a_.rows());
    if (run.residual <= 4 * epsilon<T> * removed) {  // nothing but rounding is left
        b_.zero();
        run.residual = 0;
    } else if (findings_.null_space_named) {
        run.b_norm = run.residual;
    }
    if (run.whole_b && removed < run.tolerance)
        run.target = 0.99 * run.tolerance * std::sqrt(1 - squared(removed / run.tolerance));
}

template <Scalar T>
Index Driver<T>::iterations() const {
    return run_->history.iterations();
}

template <Scalar T>
Index Driver<T>::attempt_iterations() const {
    return run_->history.attempt_iterations();
}

template <Scalar T>
double Driver<T>::relative_residual() const {
    return run_->residual / run_->b_norm;
}

template <Scalar T>
bool Driver<T>::prepare_retry() {
    Run& run = *run_;
    const double level = rounding_level();
    const double ordinary = 1e-10 * run.b_norm;  // what rounding leaves of a sound x stays below this
    if (run.residual <= std::min(rounding_margin * level, ordinary)) return false;
    // An x that has grown along a nearly null direction keeps any method from the tolerance.
    if (!(rounding_margin * level > std::max(run.target, ordinary))) return true;
    if (run.residual < run.set_aside_residual) {
        context_.ranks().agree([&] { run.set_aside = Buffer<T>(context_.device(), a_.rows()); });
        run.set_aside.copy_from(x());
        run.set_aside_residual = run.residual;
    }
    x_.zero();
    run.residual = true_residual(run);
    return true;
}

template <Scalar T>
Outcome Driver<T>::end(Stop stop) {
    Run& run = *run_;
    if (run.set_aside_residual < run.residual) {
        x_.copy_from(run.set_aside.data());
        run.residual = run.set_aside_residual;
    }
    Outcome outcome{stop};
    if (run.whole_b) {
        b_.copy_from(run.whole_b->data());
        run.residual = true_residual(run);
        outcome.stop = run.residual <= run.tolerance ? converged : stop == converged ? stagnation : stop;
        // Below this, the part of b may be the rounding of its own sum.
        if (run.removed * run.b_norm > run.tolerance && run.removed > 1e-14) outcome.unreachable = run.removed;
    } else {
        outcome.removed = run.removed;
    }
    outcome.at_rounding_level = outcome.stop != converged && run.residual <= rounding_margin * rounding_level();
    scale_by_power_of_two(context_.device(), x(), a_.rows(), run.x_exponent);
    run.history.end_with(run.residual);
    outcome.residual = run.residual / run.b_norm;
    outcome.history = run.history.norms();
    for (double& entry : outcome.history) entry /= run.b_norm;
    run_.reset();
    waypoints_ = Waypoints<T>(a_);
    if (std::exchange(deflates_, false)) make_method();
    return outcome;
}

template <Scalar T>
Stop Driver<T>::attempt(const Observer& observer) {
    const Device::Phase phase(context_.device(), "solve");
    Run& run = *run_;
    if (!run.resumption && !std::exchange(run.has_head_start, false)) run.history.begin_attempt(run.residual);
    run.watch.lap();
    run.timed_from = run.history.iterations();
    for (int futile = 0; !(run.residual <= run.target);) {
        if (run.history.iterations() >= settings_.max_iterations) return iteration_limit;
        const double before = run.resumption ? HUGE_VAL : run.residual;  // a resumed method began elsewhere
        verified_.copy_from(x());
        run.best_estimate = run.residual;
        const Stop stop = iterate(run, observer);
        findings_.iteration_condition = std::max(findings_.iteration_condition, method_->condition_estimate());
        run.residual = settle_on_best(run);
        if (stop == running && run.residual > run.target) return running;
        if (run.residual <= run.target || stop == iteration_limit) continue;

        // A claim that was only just wrong needs a few more steps, and no other method.
        const bool gained = run.residual < 0.9 * before;
        if ((stop != converged || !gained) && tuner_->fall_back()) {
            make_method();
            continue;
        }
        futile = gained ? 0 : futile + 1;
        const bool would_repeat = run.residual == before || stop == stagnation;
        if (would_repeat || futile == most_futile_restarts) return stop == breakdown ? breakdown : stagnation;
    }
    return converged;
}

template <Scalar T>
Stop Driver<T>::iterate(Run& run, const Observer& observer) {
    const auto start = [&] {
        const Goal goal{run.target, run.history.iterations(), settings_.max_iterations};
        if (!resume_method(goal)) method_->start(goal);
        const double opening = method_->state().residual;
        if (in_step() && iterations() == 0 && std::isfinite(opening)) run.history = ConvergenceHistory(opening);
        if (in_step() && run.best_estimate == 0) run.best_estimate = opening;
        leave_waypoint();
    };
    const MessageCounts& counts = context_.collectives().counts();
    for (start(); method_->state().stop == running;) {
        const Index first = run.history.iterations();
        const double opening = method_->state().residual;
        const MessageCounts before = counts;
        const Stopwatch watch;
        method_->advance(batch_size(run));
        const double seconds = watch.seconds();
        messages_ += counts - before;

        const Progress& state = method_->state();
        run.history.catch_up(state);
        if (state.stop != running) break;
        leave_waypoint();
        if (state.residual < 0.5 * run.best_estimate) {
            keep_as_best();
            run.best_estimate = state.residual;
        }

        const Outlook outlook{run.history.attempt_iterations(), run.history.iterations_to(run.target),
                              settings_.max_iterations - state.iterations(), run.later_solves};
        const double seconds_left = (std::isfinite(outlook.projected) ? outlook.left() : outlook.projected) *
                                    run.watch.seconds() / static_cast<double>(state.iterations() - run.timed_from);
        if (!observer({0, state.iterations(), state.residual / run.b_norm, seconds_left}, outlook)) return running;
        if (tuner_->observe({state.iterations() - first, tuner_->timing() ? context_.ranks().max(seconds) : 0,
                             std::log10(opening / state.residual), outlook.all_left()})) {
            make_method();
            start();
        }
    }
    return static_cast<Stop>(method_->state().stop);
}

/// Grows while little is known, and shrinks as the end nears: steps past it do nothing, but still send messages.
template <Scalar T>
Index Driver<T>::batch_size(const Run& run) const {
    constexpr Index smallest = 4;
    const Index done = run.history.attempt_iterations();
    const double left = std::min(run.history.iterations_to(run.target) + 1, static_cast<double>(largest_batch_));
    Index wanted = std::clamp(static_cast<Index>(left), smallest, std::max(smallest, done));
    // A long solve has its waypoints evenly spaced. That holds without bookmarks too, so that they alter nothing.
    if (has_use_for_waypoints() && done >= 32)
        wanted = std::min(wanted, std::max(2 * smallest, done / Waypoints<T>::most));
    return std::min({wanted, settings_.max_iterations - run.history.iterations(), a_.range().global});
}

template <Scalar T>
void Driver<T>::keep_as_best() {
    if (!in_step()) return best_.copy_from(x());
    const Block<T>& all = several_->x;
    context_.device().copy(several_->best.data, all.data, all.stride * all.columns * sizeof(T));
}

/// ‖b - A x‖ for the x that the user would get.
template <Scalar T>
double Driver<T>::true_residual(const Run& run) {
    Device& device = context_.device();
    if (findings_.null_space_named) null_space_->project_out(x());
    if (run.x_exponent != 0) device.run(a_.rows(), RoundToUserUnits<T>{x(), run.x_exponent});
    // An empty column of A would hide an entry of x that is not finite.
    if (!std::isfinite(norm(context_, x(), a_.rows()))) return HUGE_VAL;
    return residual_of(b(), x());
}

template <Scalar T>
double Driver<T>::residual_of(const T* b, const T* x) {
    a_.residual(b, x, residual_.data(), squared_norm_.data());
    return norm(context_, residual_.data(), a_.rows());
}

/// Leaves in x the best of the latest iterate, the one that the method thought best, and the one that it started
/// from, and returns its residual. A method's account of an iterate can be wholly wrong.
template <Scalar T>
double Driver<T>::settle_on_best(Run& run) {
    double lowest = run.residual;
    const auto weigh = [&] {
        const double residual = true_residual(run);
        if (!(residual < lowest)) return false;
        lowest = residual;
        return true;
    };
    const bool latest_wins = weigh();
    if (latest_wins && lowest <= std::max(run.target, run.best_estimate)) return lowest;
    if (latest_wins) verified_.copy_from(x());
    if (run.best_estimate < run.residual) {
        x_.copy_from(best_.data());
        if (weigh()) return lowest;
    }
    x_.copy_from(verified_.data());
    return lowest;
}

/// The residual that the rounding of x causes by itself. Overwrites best_.
template <Scalar T>
double Driver<T>::rounding_level() {
    context_.device().run(a_.rows(), RoundingErrors<T>{x(), best_.data(), a_.range().first});
    a_.apply(best_.data(), residual_.data());
    return norm(context_, residual_.data(), a_.rows());
}

#define INSTANTIATE(T) template class Driver<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
