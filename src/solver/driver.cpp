#include "solver/driver.hpp"

#include "core/stopwatch.hpp"
#include "krylov/methods.hpp"
#include "linalg/vectors.hpp"
#include "precond/jacobi.hpp"
#include "solver/solver_kernels.hpp"

namespace krylith {
namespace {

/// Restarts in a row that may gain nothing before the method's failure stands.
constexpr int most_futile_restarts = 3;

/// Long enough to hide the wait between batches, and short enough to show progress. It does not depend on
/// any timing, since where a batch ends decides where a residual is replaced.
Index largest_batch_for(Index stored_values) { return std::clamp<Index>(4'000'000'000 / (stored_values + 1), 16, 64); }

}  // namespace

/// One right-hand side, scaled by a power of two so that its largest entry is near 1.
template <Scalar T>
struct Driver<T>::Run {
    int x_exponent;  ///< takes x back to the user's units
    double b_norm;
    double target;
    int later_solves;
    const Observer& observer;
    ConvergenceHistory history{0};
    double residual = 0;       ///< of x, recomputed
    double best_estimate = 0;  ///< of best_, by the method's account
    Stopwatch watch{};
};

template <Scalar T>
Driver<T>::Driver(Matrix<T>& a, const Recipe<T>& recipe, Tuner tuner, const Settings& settings)
    : a_(a),
      context_(a.context()),
      settings_(settings),
      recipe_(recipe),
      scaling_(recipe.kind == PreconditionerKind::jacobi ? jacobi(a) : Buffer<T>()),
      tuner_(std::move(tuner)),
      largest_batch_(largest_batch_for(context_.ranks().max(a.cost().stored_values))),
      squared_norm_(context_.device()) {
    make_preconditioner_for(tuner_.plan());  // first, since its set-up needs more memory than it keeps
    context_.ranks().agree([&] {
        for (Buffer<T>* vector : {&b_, &x_, &best_, &residual_}) *vector = Buffer<T>(context_.device(), a.rows());
    });
    make_method();
}

template <Scalar T>
template <Scalar S>
Problem<S> Driver<T>::problem() const {
    if constexpr (is_single<S>) {
        return {a_, b_.data(), x_.data(), scaling_.data(), narrow_preconditioner_.get()};
    } else {
        return {a_, b_.data(), x_.data(), scaling_.data(), wide_preconditioner_.get()};
    }
}

/// Keeps the one that exists, unless the precision has changed.
template <Scalar T>
void Driver<T>::make_preconditioner_for(const Plan& plan) {
    if (plan.mixed) {
        wide_preconditioner_.reset();
        if (!narrow_preconditioner_) narrow_preconditioner_ = make_preconditioner<Narrow<T>>(a_, recipe_);
    } else {
        narrow_preconditioner_.reset();
        if (!wide_preconditioner_) wide_preconditioner_ = make_preconditioner<T>(a_, recipe_);
    }
}

template <Scalar T>
void Driver<T>::make_method() {
    const Plan& plan = tuner_.plan();
    method_.reset();
    make_preconditioner_for(plan);
    const auto make = [&]<Scalar S>(const Problem<S>& system) {
        if (plan.method == MethodKind::cocg) return make_cocg(system);
        return plan.method == MethodKind::cg ? make_cg(system)
                                             : make_gmres(system, plan.restart, plan.basis, spectrum_);
    };
    context_.ranks().agree([&] {
        method_ = plan.method == MethodKind::bicgstab ? make_bicgstab(problem<T>())
                  : plan.method == MethodKind::minres ? make_minres(problem<T>())
                  : plan.pipelined                    ? make_pipelined_cg(problem<T>())
                  : plan.mixed                        ? make(problem<Narrow<T>>())
                                                      : make(problem<T>());
    });
}

template <Scalar T>
Outcome Driver<T>::solve(int later_solves, const Observer& observer) {
    Device& device = context_.device();
    const Device::Phase phase(device, "solve");
    const Index rows = a_.rows();
    const double largest = largest_part(context_, b(), rows, "the right-hand side");
    const bool guessed = largest_part(context_, x(), rows, "the initial guess") > 0;
    if (largest == 0) {
        x_.zero();
        return {};
    }
    const int exponent = std::ilogb(largest);
    scale_by_power_of_two(device, b(), rows, -exponent);
    const double b_norm = norm(context_, b(), rows);
    Run run{exponent - a_.exponent(), b_norm, std::max(settings_.rtol * b_norm, std::ldexp(settings_.atol, -exponent)),
            later_solves, observer};

    run.residual = b_norm;
    if (guessed) {
        scale_by_power_of_two(device, x(), rows, -run.x_exponent);
        run.residual = true_residual(run);
    }
    if (!std::isfinite(run.residual)) {  // a guess so far off that it overflows is worse than none
        x_.zero();
        run.residual = b_norm;
    }
    run.history = ConvergenceHistory(run.residual);

    const Stop stop = converge(run);
    scale_by_power_of_two(device, x(), rows, run.x_exponent);
    run.history.end_with(run.residual);
    Outcome outcome{stop, run.residual / b_norm, run.history.norms()};
    for (double& entry : outcome.history) entry /= b_norm;
    return outcome;
}

template <Scalar T>
Stop Driver<T>::converge(Run& run) {
    for (int futile = 0; !(run.residual <= run.target);) {
        if (run.history.iterations() >= settings_.max_iterations) return iteration_limit;
        const double before = run.residual;
        best_.copy_from(x());
        run.best_estimate = before;
        const Stop stop = iterate(run);
        if (stop == running) return running;
        run.residual = settle_on_best(run);
        if (run.residual <= run.target || stop == iteration_limit) continue;

        // A claim that was only just wrong needs a few more steps, and no other method.
        const bool gained = run.residual < 0.9 * before;
        if ((stop != converged || !gained) && tuner_.fall_back()) {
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
Stop Driver<T>::iterate(Run& run) {
    const auto start = [&] { method_->start({run.target, run.history.iterations(), settings_.max_iterations}); };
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
        if (state.residual < 0.5 * run.best_estimate) {
            best_.copy_from(x());
            run.best_estimate = state.residual;
        }

        const auto done = static_cast<double>(state.iterations());
        const double projected = run.history.iterations_to(run.target);
        const double left = std::min(projected, static_cast<double>(settings_.max_iterations) - done);
        const double all_left = left + run.later_solves * (done + left);
        const double seconds_left = (std::isfinite(projected) ? left : projected) * run.watch.seconds() / done;
        if (!run.observer({0, state.iterations(), state.residual / run.b_norm, seconds_left}, all_left)) return running;
        if (tuner_.observe({state.iterations() - first, tuner_.timing() ? context_.ranks().max(seconds) : 0,
                            std::log10(opening / state.residual), all_left})) {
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
    const Index done = run.history.iterations();
    const double left = std::min(run.history.iterations_to(run.target) + 1, static_cast<double>(largest_batch_));
    const Index wanted = std::clamp(static_cast<Index>(left), smallest, std::max(smallest, done));
    return std::min({wanted, settings_.max_iterations - done, a_.range().global});
}

/// ‖b - A x‖ for the x that the user would get.
template <Scalar T>
double Driver<T>::true_residual(const Run& run) {
    Device& device = context_.device();
    if (run.x_exponent != 0) device.run(a_.rows(), RoundToUserUnits<T>{x(), run.x_exponent});
    // An empty column of A would hide an entry of x that is not finite.
    if (!std::isfinite(norm(context_, x(), a_.rows()))) return HUGE_VAL;
    a_.residual(b(), x(), residual_.data(), squared_norm_.data());
    return norm(context_, residual_.data(), a_.rows());
}

/// Leaves in x the better of it and the best iterate kept, and returns its residual.
template <Scalar T>
double Driver<T>::settle_on_best(Run& run) {
    const double latest = true_residual(run);
    if (latest <= run.target || latest <= run.best_estimate) return latest;
    const auto swap = [&] {
        residual_.copy_from(x());
        x_.copy_from(best_.data());
        best_.copy_from(residual_.data());
    };
    swap();
    const double kept = true_residual(run);
    if (latest < kept) swap();
    if (std::isfinite(std::min(kept, latest))) return std::min(kept, latest);
    x_.zero();  // the solution is out of the range of a double
    return run.b_norm;
}

#define INSTANTIATE(T) template class Driver<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
