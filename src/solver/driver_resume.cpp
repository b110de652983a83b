// How the driver leaves a bookmark, and goes on from one.
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"
#include "solver/driver_run.hpp"

namespace krylith {
namespace {

/// ‖M⁻¹ b‖, which tells one preconditioner from another.
template <Scalar S>
double response(Operator<S>& preconditioner, const Wide<S>* b) {
    const Context& context = preconditioner.context();
    const Index rows = preconditioner.rows();
    Vectors<S> pair;
    context.ranks().agree([&] { pair = Vectors<S>(context.device(), rows, 2); });
    context.device().run(rows, Convert<Wide<S>, S>{b, pair.column(0)});
    preconditioner.apply(pair.column(0), pair.column(1));
    return std::sqrt(context.ranks().sum(evaluate(context.device(), rows, SquaredNorm<S>{pair.column(1)})));
}

}  // namespace

// ILU, Schwarz and multigrid change with the partition. Directions that were made with another preconditioner
// would do more harm than a restart.
template <Scalar T>
double Driver<T>::response_to_b() {
    if (wide_preconditioner_) return response(*wide_preconditioner_, b());
    return narrow_preconditioner_ ? response(*narrow_preconditioner_, b()) : 0;
}

template <Scalar T>
std::array<int, 2> Driver<T>::units() const {
    return {a_.exponent(), run_->x_exponent};
}

template <Scalar T>
const T* Driver<T>::best_so_far() {
    const Run& run = *run_;
    const Index rows = a_.rows();
    const auto in_user_units = [&](const T* iterate) {
        residual_.copy_from(iterate);
        scale_by_power_of_two(context_.device(), residual_.data(), rows, run.x_exponent);
        return residual_.data();
    };
    const T* best = run.set_aside_residual < run.residual ? run.set_aside.data() : verified_.data();
    double lowest = std::min(run.set_aside_residual, run.residual);
    const auto weigh = [&](const T* iterate) {
        if (!std::isfinite(norm(context_, in_user_units(iterate), rows))) return;
        a_.residual(b(), iterate, residual_.data(), squared_norm_.data());
        const double residual = norm(context_, residual_.data(), rows);
        if (residual < lowest) std::tie(best, lowest) = std::pair(iterate, residual);
    };
    weigh(x());
    if (run.best_estimate < lowest) weigh(best_.data());
    return in_user_units(best);
}

template <Scalar T>
Bookmark Driver<T>::bookmark(const Keep& keep) {
    const Run& run = *run_;
    Bookmark mark;
    mark.history = run.history.norms();
    for (double& entry : mark.history) entry /= run.b_norm;
    mark.attempt_start = run.history.iterations() - run.history.attempt_iterations();
    mark.attempt_residual = run.history.attempt_residual() / run.b_norm;
    mark.condition = std::max(findings_.iteration_condition, method_->condition_estimate());
    if (state_vectors() == 0) return mark;

    for (int index = 0; index < state_vectors(); ++index) {
        if (index > 0) method_->copy_kept_vector(index - 1, residual_.data());
        const T* vector = index == 0 ? x() : residual_.data();
        if (!std::isfinite(norm(context_, vector, a_.rows()))) return mark;
        keep(index, vector);
    }
    mark.vectors = state_vectors();
    mark.scalars = method_->kept_scalars();
    mark.units = units();
    mark.response = response_to_b();
    return mark;
}

template <Scalar T>
void Driver<T>::resume(const Bookmark& mark, Fetch fetch) {
    Run& run = *run_;
    findings_.iteration_condition = std::max(findings_.iteration_condition, mark.condition);
    if (mark.history.empty()) return;
    std::vector<double> norms = mark.history;
    for (double& entry : norms) entry *= run.b_norm;
    run.history = ConvergenceHistory(std::move(norms), mark.attempt_start, mark.attempt_residual * run.b_norm);
    run.resumption = {mark, std::move(fetch)};
}

template <Scalar T>
bool Driver<T>::resume_method(const Goal& goal) {
    if (!run_->resumption) return false;
    const auto resumption = *std::exchange(run_->resumption, {});
    const Bookmark& mark = resumption.mark;
    if (mark.vectors == 0 || mark.vectors != state_vectors() || mark.scalars.size() != method_->kept_scalars().size())
        return false;
    const double slack = narrow_preconditioner_ ? 1e-5 : 1e-8;
    if (mark.units != units()) return false;
    if (!(std::abs(response_to_b() - mark.response) <= slack * mark.response)) {
        findings_.restarted_on_resume = true;
        // CG lowers the error at every step, even while its residual stays above that of the guess.
        if (tuner_->plan().method == MethodKind::cg) resumption.fetch(0, x());
        return false;
    }

    resumption.fetch(0, x());
    const auto kept_vector = [&](int index) {
        resumption.fetch(index + 1, residual_.data());
        return residual_.data();
    };
    method_->resume(goal, kept_vector, mark.scalars);
    // Rounding may have parted the method's residual from the true one, which its state then does not fit.
    const Progress& state = method_->state();
    if (state.stop == running && state.residual <= 1.5 * run_->history.norms().back()) return true;
    x_.copy_from(verified_.data());
    return false;
}

#define INSTANTIATE(T)                                       \
    template const T* Driver<T>::best_so_far();              \
    template Bookmark Driver<T>::bookmark(const Keep&);      \
    template void Driver<T>::resume(const Bookmark&, Fetch); \
    template bool Driver<T>::resume_method(const Goal&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
