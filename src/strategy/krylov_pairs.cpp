#include "strategy/krylov_pairs.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "eigen/conditions.hpp"
#include "strategy/eigen_outcome.hpp"

namespace krylith {
namespace {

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
/// eigenvalues are, but what rounding has made of them differs from one run to another. The second is on the adjoint if
/// there is one, and then gives the left vectors too.
template <Scalar T>
RitzPairs<T> confirmed_pairs(Matrix<T>& a, const T* diagonal, EigenTask task, Block<T> start) {
    constexpr double far_from_normal = 100;
    constexpr double margin = 0.1;  // two wrong values may lie close by chance
    constexpr std::uint64_t other_seed = 1U << 30U;
    RitzPairs<T> pairs = krylov_schur<T>(a, diagonal, task, start);
    if (pairs.outcome != EigenOutcome::converged || task.hermitian ||
        std::max(pairs.non_normality, std::ranges::max(pairs.estimated_conditions)) < far_from_normal)
        return pairs;
    task.seed = other_seed;
    task.max_steps -= pairs.steps;
    if (task.max_steps < task.size) {
        pairs.outcome = EigenOutcome::step_limit;
        return pairs;
    }
    const std::unique_ptr<Operator<T>> adjoint = a.adjoint();
    const Which which = std::exchange(task.which, adjoint ? for_adjoint(task.which, !is_complex<T>) : task.which);
    const RitzPairs<T> again = krylov_schur<T>(adjoint ? *adjoint : a, diagonal, task, {});
    count_in(pairs, again);
    pairs.notes.push_back(fmt::format("the matrix is far from normal, so a second run {} checked the first",
                                      adjoint ? "on its adjoint" : "from another vector"));
    pairs.outcome = again.outcome;
    for (int j = 0; j < task.count && again.outcome == EigenOutcome::converged; ++j) {
        const double gap =
            merit(which, pairs.values[j], !is_complex<T>) - merit(task.which, again.values[j], !is_complex<T>);
        if (std::fabs(gap) > margin * pairs.accuracies[j]) pairs.outcome = EigenOutcome::ill_conditioned;
    }
    const auto view = [](const RitzPairs<T>& run) {
        return PairsView<T>{run.values, run.vectors.part(0, static_cast<int>(run.values.size()))};
    };
    for (double& accuracy : pairs.accuracies) accuracy *= margin;
    if (adjoint) pairs.conditions = conditions_of(a.context(), view(pairs), view(again), pairs.accuracies);
    return pairs;
}

/// A subspace of all the rows misses nothing, wherever it lies in the spectrum. Where one is allowed, the steps of two
/// runs with it are kept back from the restarts, and `task` takes it if they fail.
template <Scalar T>
RitzPairs<T> iterate(const System<T>& system, const Settings& settings, EigenTask& task, Block<T> start) {
    Matrix<T>& a = system.matrix();
    const Buffer<T> diagonal = known_diagonal(a);
    const Index rows = a.range().global;
    const bool may_take_all =
        !settings.restart && task.size < rows && rows <= largest_subspace && 4 * rows <= task.max_steps;
    if (may_take_all) task.max_steps -= 2 * rows;
    RitzPairs<T> restarted = confirmed_pairs(a, diagonal.data(), task, start);
    if (!may_take_all || !met_step_limit(restarted.outcome)) return restarted;

    restarted.vectors = {};
    task.size = static_cast<int>(rows);
    task.max_steps = 2 * rows;
    task.basis = choose_basis(system, settings, task.size);
    RitzPairs<T> pairs = confirmed_pairs(a, diagonal.data(), task, {});
    pairs.notes.push_back(fmt::format("after {} iterations the subspace was widened to all rows", restarted.steps));
    count_in(pairs, restarted);
    return pairs;
}

}  // namespace

template <Scalar T>
Eigenpairs<T> pairs_by_krylov_schur(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request) {
    if (pencil.mass() != nullptr) return pairs_near_shift(pencil, settings, request);
    constexpr double wide_spread = 1e6;
    const System<T>& system = pencil.system();
    Matrix<T>& a = system.matrix();
    const Context& context = a.context();
    EigenReport report;
    Stopwatch watch;
    EigenTask task = plan(pencil, settings, request);
    report.seconds.setup = context.ranks().max(watch.lap());
    report.method = task.hermitian ? "lanczos" : "krylov-schur";
    CycleClock clock;
    task.progress = [&](Index steps, double residual, double goal) {
        Status status = clock.status(steps, residual, goal);
        status.method = report.method;
        if (request.observer) request.observer(status);
        return request.stop && request.stop();
    };
    RitzPairs<T> pairs = iterate(system, settings, task, uploaded_start(pencil, request).block());
    context.device().wait();
    report.seconds.solve = context.ranks().max(watch.lap());

    describe_basis(system, settings, task.basis, pairs.messages, pairs.notes, report);
    report.settings.set("restart", task.size);
    for (int j = 0; j < task.count; ++j) {
        add_value(report, pairs.values[j], a.exponent());
        report.residuals.push_back(std::ldexp(pairs.residuals[j], a.exponent()));
        report.relative_residuals.push_back(pairs.relative_residuals[j]);
    }
    report.iterations = pairs.steps;
    report.relative_residual = std::ranges::max(pairs.relative_residuals);
    if (!task.hermitian) add_conditions(report, pairs.conditions, pairs.estimated_conditions);
    conclude(report, pairs.outcome, task.which, pairs.values.size());
    if (pairs.outcome == EigenOutcome::step_limit && pairs.row_spread > wide_spread) {
        report.diagnosis = fmt::format(
            "the iteration limit was reached, and the matrix is badly scaled: its norm is {:.0e} times a "
            "typical row, so small eigenvalues converge slowly, or not at all; scale the problem anew, or "
            "raise --max-iterations or --restart",
            pairs.row_spread);
    }
    return {std::move(report), pairs.restarts, std::move(pairs.vectors)};
}

#define INSTANTIATE(T) \
    template Eigenpairs<T> pairs_by_krylov_schur(const Pencil<T>&, const Settings&, const EigenRequest<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
