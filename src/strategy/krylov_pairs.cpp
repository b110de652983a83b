#include "strategy/krylov_pairs.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "eigen/krylov_schur.hpp"
#include "solve/callbacks.hpp"
#include "strategy/basis_study.hpp"

namespace krylith {
namespace {

constexpr int largest_subspace = 1000;

int subspace_size(const Settings& settings, int count, Index rows) {
    const Index least = std::min<Index>(rows, count + least_spare_steps);
    if (settings.restart && *settings.restart < least) {
        refuse("--restart is {}, but --count {} needs at least {}", *settings.restart, count, least);
    }
    if (settings.max_iterations < least) {
        refuse("--max-iterations is {}, but --count {} needs at least {}", settings.max_iterations, count, least);
    }
    const Index usual = std::clamp(2 * count + 20, 40, largest_subspace);
    return static_cast<int>(std::min<Index>({settings.restart.value_or(usual), rows, settings.max_iterations}));
}

template <Scalar T>
EigenTask plan(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request) {
    const System<T>& system = pencil.system();
    const int size = subspace_size(settings, request.count, system.matrix().range().global);
    return {.count = request.count,
            .which = request.which,
            .hermitian = pencil.hermitian(),
            .size = size,
            .basis = choose_basis(system, settings, size),
            .rtol = settings.rtol,
            .atol = std::ldexp(settings.atol, -system.matrix().exponent()),
            .max_steps = settings.max_iterations};
}

bool met_step_limit(EigenOutcome outcome) {
    return outcome == EigenOutcome::step_limit || outcome == EigenOutcome::step_limit_in_search ||
           outcome == EigenOutcome::not_shown_best;
}

template <Scalar T>
std::string diagnosis_of(const RitzPairs<T>& pairs, Which which) {
    constexpr double wide_spread = 1e6;
    const char* inside = which == Which::smallest_magnitude || which == Which::smallest_imaginary
                             ? " (eigenvalues inside the spectrum converge slowly, or not at all)"
                             : "";
    switch (pairs.outcome) {
        case EigenOutcome::converged:
            break;
        case EigenOutcome::step_limit:
            if (pairs.row_spread > wide_spread) {
                return fmt::format(
                    "the iteration limit was reached, and the matrix is badly scaled: its norm is {:.0e} times a "
                    "typical row, so small eigenvalues converge slowly, or not at all; scale the problem anew, or "
                    "raise --max-iterations or --restart",
                    pairs.row_spread);
            }
            return fmt::format("the iteration limit was reached; raise --max-iterations or --restart{}", inside);
        case EigenOutcome::step_limit_in_search:
            return "these are eigenpairs, but the iteration limit ended the search for further copies of their "
                   "eigenvalues; raise --max-iterations";
        case EigenOutcome::not_shown_best:
            return fmt::format(
                "these are eigenpairs, but perhaps not those of {}: the iteration limit ended the search for better "
                "ones; raise --max-iterations or --restart{}",
                word_of(which), inside);
        case EigenOutcome::stagnation:
            return fmt::format(
                "the residual stopped falling at {:.1e}; --rtol is below what double precision can reach here",
                pairs.relative_residual);
        case EigenOutcome::badly_scaled:
            return "the matrix is badly scaled: rounding in its largest entries hides eigenvalues this small; remove "
                   "penalty rows with their columns, or lower the penalty, or name the error that will do by --atol";
        case EigenOutcome::ill_conditioned:
            return "the matrix is so far from normal that rounding alone moves these eigenvalues, though their "
                   "residuals are small; if its unknowns differ in scale, balance it as D^-1 A D";
    }
    return {};
}

/// Empty if it is not known.
template <Scalar T>
Buffer<T> known_diagonal(Matrix<T>& a) {
    const auto* callback = dynamic_cast<const CallbackMatrix<T>*>(&a);
    return callback != nullptr && !callback->has_diagonal() ? Buffer<T>() : a.diagonal();
}

template <Scalar T>
void count_in(RitzPairs<T>& pairs, const RitzPairs<T>& other_run) {
    pairs.steps += other_run.steps;
    pairs.restarts += other_run.restarts + 1;
    pairs.messages += other_run.messages;
}

/// One run or, for a matrix far from normal, two. A subspace shows only part of how sensitive such a matrix's
/// eigenvalues are, but what rounding has made of them differs from one start to another.
template <Scalar T>
RitzPairs<T> confirmed_pairs(Matrix<T>& a, const T* diagonal, EigenTask task) {
    constexpr double far_from_normal = 100;
    constexpr double margin = 0.1;  // two wrong values may lie close by chance
    constexpr std::uint64_t other_seed = 1U << 30U;
    RitzPairs<T> pairs = krylov_schur<T>(a, diagonal, task);
    if (pairs.outcome != EigenOutcome::converged || pairs.non_normality < far_from_normal) return pairs;
    task.seed = other_seed;
    task.max_steps -= pairs.steps;
    if (task.max_steps < task.size) {
        pairs.outcome = EigenOutcome::step_limit;
        return pairs;
    }
    const RitzPairs<T> again = krylov_schur<T>(a, diagonal, task);
    count_in(pairs, again);
    pairs.notes.emplace_back("the matrix is far from normal, so a second run from another vector checked the first");
    pairs.outcome = again.outcome;
    for (int j = 0; j < task.count && again.outcome == EigenOutcome::converged; ++j) {
        const double gap =
            merit(task.which, pairs.values[j], !is_complex<T>) - merit(task.which, again.values[j], !is_complex<T>);
        if (std::fabs(gap) > margin * pairs.accuracies[j]) pairs.outcome = EigenOutcome::ill_conditioned;
    }
    return pairs;
}

/// A subspace of all the rows misses nothing, wherever it lies in the spectrum. Where one is allowed, the steps of two
/// runs with it are kept back from the restarts, and `task` takes it if they fail.
template <Scalar T>
RitzPairs<T> iterate(const System<T>& system, const Settings& settings, EigenTask& task) {
    Matrix<T>& a = system.matrix();
    const Buffer<T> diagonal = known_diagonal(a);
    const Index rows = a.range().global;
    const bool may_take_all =
        !settings.restart && task.size < rows && rows <= largest_subspace && 4 * rows <= task.max_steps;
    if (may_take_all) task.max_steps -= 2 * rows;
    RitzPairs<T> restarted = confirmed_pairs(a, diagonal.data(), task);
    if (!may_take_all || !met_step_limit(restarted.outcome)) return restarted;

    restarted.vectors = {};
    task.size = static_cast<int>(rows);
    task.max_steps = 2 * rows;
    task.basis = choose_basis(system, settings, task.size);
    RitzPairs<T> pairs = confirmed_pairs(a, diagonal.data(), task);
    pairs.notes.push_back(fmt::format("after {} iterations the subspace was widened to all rows", restarted.steps));
    count_in(pairs, restarted);
    return pairs;
}

}  // namespace

template <Scalar T>
Eigenpairs<T> pairs_by_krylov_schur(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request) {
    if (pencil.mass() != nullptr || request.shift) refuse("Krylov-Schur takes neither a mass matrix nor a shift");
    const System<T>& system = pencil.system();
    Matrix<T>& a = system.matrix();
    const Context& context = a.context();
    EigenReport report;
    Stopwatch watch;
    EigenTask task = plan(pencil, settings, request);
    report.seconds.setup = context.ranks().max(watch.lap());
    CycleClock clock;
    task.progress = [&](Index steps, double residual, double goal) {
        if (request.observer) request.observer(clock.status(steps, residual, goal));
    };
    RitzPairs<T> pairs = iterate(system, settings, task);
    context.device().wait();
    report.seconds.solve = context.ranks().max(watch.lap());

    for (int j = 0; j < task.count; ++j) {
        const ComplexDouble value = times_power_of_two(pairs.values[j], a.exponent());
        if (!is_finite(value)) refuse("an eigenvalue is beyond double precision; scale the matrix down");
        report.values.emplace_back(value.re, value.im);
        report.residuals.push_back(std::ldexp(pairs.residuals[j], a.exponent()));
    }
    report.iterations = pairs.steps;
    report.relative_residual = pairs.relative_residual;
    report.method = task.hermitian ? "lanczos" : "krylov-schur";
    report.converged = pairs.outcome == EigenOutcome::converged;
    report.reason = report.converged ? "converged" : met_step_limit(pairs.outcome) ? "iteration_limit" : "stagnation";
    report.diagnosis = diagnosis_of(pairs, task.which);
    describe_basis(system, settings, task.basis, pairs.messages, pairs.notes, report);
    report.settings.set("restart", task.size);
    if (std::ssize(pairs.values) > task.count) {
        report.notes.emplace_back("the conjugate of the last eigenvalue is one too, and lies beyond --count");
    }
    return {std::move(report), pairs.restarts, std::move(pairs.vectors)};
}

template <Scalar T>
Eigenpairs<T> pairs_near_shift(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request) {
    return pairs_by_krylov_schur(pencil, settings, request);
}

template <Scalar T>
std::optional<Index> count_below(const Pencil<T>& /*pencil*/, const Settings& /*settings*/, double /*sigma*/) {
    return {};
}

#define INSTANTIATE(T)                                                                                       \
    template Eigenpairs<T> pairs_by_krylov_schur(const Pencil<T>&, const Settings&, const EigenRequest<T>&); \
    template Eigenpairs<T> pairs_near_shift(const Pencil<T>&, const Settings&, const EigenRequest<T>&);      \
    template std::optional<Index> count_below(const Pencil<T>&, const Settings&, double);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
