#include "solve/batch.hpp"

#include <bit>
#include <climits>

#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"

namespace krylith {
namespace {

/// A breakdown of one right-hand side restarts them all.
constexpr int most_breakdowns = 3;

/// A global method may take as many steps as a random right-hand side would, though each of its own needs far fewer. A
/// lower iteration limit may have been cut to fit those.
constexpr Index least_limit_for_global_method = 10'000;

}  // namespace

template <Scalar T>
int Batch<T>::capacity(const Iteration<T>& iteration, double bytes) {
    const MethodSpec& spec = iteration.spec();
    const ScaledSystem<T>& system = iteration.system();
    const Matrix<T>& a = system.matrix().scaled();
    if (system.has_null_space()) return 1;
    if (iteration.has_global_form() && system.settings().max_iterations < least_limit_for_global_method) return 1;
    const int basis = iteration.preconditioning().type().diagonal ? spec.restart : 2 * spec.restart;
    const int vectors = spec.method->restarted ? basis + 7 : iteration.has_global_form() ? 12 : 10;
    const auto rows = static_cast<double>(std::max<Index>(1, a.rows()));
    return static_cast<int>(
        a.context().ranks().min(std::min({bytes / (vectors * rows * sizeof(T)), INT_MAX / rows, 1.0 * max_batch})));
}

template <Scalar T>
Batch<T>::Batch(const Iteration<T>& iteration, const System<T>& rows, const T* b, const T* x, int count)
    : system_(iteration.system()), rows_(rows), context_(rows.matrix().context()) {
    const Index length = rows.matrix().rows();
    const Index stride = iteration.has_global_form() ? length : Vectors<T>::stride_for(length);
    b_ = rows.upload(b, count, stride);
    x_ = rows.upload(x, count, stride);
}

/// Takes each column of b and its guess to the scaled system, and sets one target for all. Returns how many are short
/// of their own.
template <Scalar T>
int Batch<T>::scale(bool resumes, const Improve& improve) {
    const Block<T> b = b_.block();
    int unsolved = 0;
    double target = 1;
    for (int j = 0; j < b.columns; ++j) {
        system_.copy(system_.given_b(), b.column(j));
        system_.copy(system_.given_x(), x_.column(j));
        const Residual residual = resumes ? system_.begin(true) : improve(system_.begin());
        const double length = norm(context_, system_.b(), b.rows);
        const double factor = length > 0 ? 1 / length : 0;
        context_.device().run(b.rows, Rescale<T>{system_.b(), b.column(j), 0, factor});
        context_.device().run(b.rows, Rescale<T>{system_.x(), x_.column(j), 0, factor});
        units_.emplace_back(system_.x_exponent(), length);
        if (length == 0) continue;
        if (std::isfinite(residual.norm)) target = std::min(target, residual.target * factor);
        unsolved += residual.suffices ? 0 : 1;
    }
    convergence_.target = 0.99 * target;  // so that the check seldom finds a column just short
    return unsolved;
}

template <Scalar T>
void Batch<T>::run(Iteration<T>& iteration, int later_solves, std::optional<SavedIteration<T>> saved,
                   const Improve& improve, const IterationObserver& observer) {
    const Device::Phase phase(context_.device(), "solve");
    const Block<T> x = x_.block();
    const int unsolved = scale(saved.has_value(), improve);
    has_run_ = saved || unsolved > (iteration.has_global_form() ? x.columns / 2 : 2);
    if (has_run_) {
        const auto nonzero = std::ranges::count_if(units_, [](const auto& unit) { return unit.second > 0; });
        if (iteration.has_global_form()) convergence_.b_norm = std::sqrt(nonzero);
        convergence_.later_solves = later_solves;
        convergence_.history = ConvergenceHistory(convergence_.b_norm);
        if (saved)
            convergence_.set_relative_history(saved->state->history, saved->state->attempt_start,
                                              saved->state->attempt_residual);
        convergence_.start_timing();
        try {
            iterate(iteration, saved, observer);
        } catch (...) {
            iteration.work_on({});
            throw;
        }
        iteration.work_on({});
        iteration.make_method();
    }
    b_ = {};
}

template <Scalar T>
void Batch<T>::iterate(Iteration<T>& iteration, std::optional<SavedIteration<T>>& saved,
                       const IterationObserver& observer) {
    const Block<T> x = x_.block();
    iteration.work_on({});  // its vectors make room
    context_.ranks().agree([&] { best_ = Vectors<T>(context_.device(), x.rows, x.columns, x.stride); });
    context_.device().copy(best_.column(0), x.data, x.stride * x.columns * sizeof(T));
    iteration.work_on({{b_.block(), x, best_.block()}});
    iteration.make_method();
    for (int breakdowns = 0; iteration.ready();) {
        start(iteration, convergence_, saved);
        const double opening = iteration.method().state().residual;
        if (convergence_.history.iterations() == 0 && std::isfinite(opening))
            convergence_.history = ConvergenceHistory(opening);
        if (convergence_.best_estimate == 0) convergence_.best_estimate = opening;
        const Stop stop = iteration.run(convergence_, [&] {
            const Outlook outlook = convergence_.outlook(system_.settings().max_iterations);
            const Stop wish = observer(outlook);
            return wish != running || iteration.parts() == 1 || global_method_pays(iteration, outlook) ? wish
                                                                                                       : superseded;
        });
        if ((stop == imprecise || stop == drifting) && iteration.fall_back(stop)) continue;
        if (stop != breakdown || ++breakdowns > most_breakdowns) break;
    }
}

template <Scalar T>
std::vector<double> Batch<T>::residuals() {
    std::vector<double> norms(x_.block().columns);
    for (int j = 0; double& entry : norms) {
        entry = system_.residual_norm(b_.column(j), x_.column(j));
        ++j;
    }
    return norms;
}

/// The method sees only the norm of the whole block, and works on the finished parts as on the others.
template <Scalar T>
bool Batch<T>::global_method_pays(Iteration<T>& iteration, const Outlook& outlook) {
    const double target = convergence_.target;
    ++looks_;
    // One polynomial for all may be slower than one for each, which must then find most of the iterations left.
    const bool is_late = outlook.steps >= system_.settings().max_iterations / 4;
    if (is_late && outlook.projected > static_cast<double>(outlook.allowed)) return false;

    // It does badly for parts that live in different parts of the spectrum. So the part that is furthest behind runs
    // alone from zero, and wins if it gets clearly further that way in half the steps.
    if (outlook.steps >= next_trial_ && outlook.projected > 2 * static_cast<double>(outlook.steps)) {
        next_trial_ = 4 * outlook.steps;
        const std::vector<double> norms = residuals();
        const auto worst = std::ranges::max_element(norms);
        const T* b = b_.column(static_cast<int>(worst - norms.begin()));
        if (*worst > target && 3 * iteration.try_alone(b, target, outlook.steps / 2) < std::min(*worst, 1.0))
            return false;
    }

    const bool restarts_anyway = iteration.method().kept_vectors() == 0;
    const bool nearly_done = iteration.method().state().residual <= target * convergence_.b_norm;
    if (!nearly_done && !(restarts_anyway && std::has_single_bit(looks_))) return true;
    const auto unfinished = std::ranges::count_if(residuals(), [&](double residual) { return residual > target; });
    return unfinished > (restarts_anyway ? iteration.parts() / 2 : 0);
}

template <Scalar T>
bool Batch<T>::hand_over(VerifiedSolve<T>& solve) {
    const int column = taken_++;
    return !has_run_ || solve.start_from({x_.column(column), best_.column(column)}, convergence_.relative_history());
}

template <Scalar T>
void Batch<T>::download(T* x) {
    for (int j = taken_; j < x_.block().columns; ++j, x += rows_.user_rows()) {
        const auto [exponent, factor] = units_[j];
        if (const auto iterate = system_.in_user_units(x_.column(j), exponent, factor)) rows_.download(*iterate, x);
    }
}

#define INSTANTIATE(T) template class Batch<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
