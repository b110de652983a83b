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

// Directions that were made with another preconditioner would do more harm than a restart, which the waypoints then
// make up for.
bool changes_with_partition(PreconditionerKind kind) {
    return kind == PreconditionerKind::ilu || kind == PreconditionerKind::amg || kind == PreconditionerKind::schwarz;
}

}  // namespace

template <Scalar T>
double Driver<T>::response_to_b() {
    if (wide_.plain) return response(*wide_.plain, b());
    return narrow_.plain ? response(*narrow_.plain, b()) : 0;
}

template <Scalar T>
Index Driver<T>::split() const {
    if (!changes_with_partition(recipe_.kind)) return 0;
    return context_.ranks().sum(a_.rows() > 0 ? 1 + static_cast<Index>(scramble(a_.range().first) >> 32U) : 0);
}

template <Scalar T>
bool Driver<T>::has_use_for_waypoints() const {
    const MethodKind method = tuner_->plan().method;
    const bool can_deflate =
        recipe_.definite ? recipe_.hermitian : method == MethodKind::bicgstab || method == MethodKind::cocg;
    return changes_with_partition(recipe_.kind) && can_deflate && !in_step();
}

template <Scalar T>
void Driver<T>::leave_waypoint() {
    if (leaves_bookmarks_ && has_use_for_waypoints() && !deflates_) waypoints_.add(iterations(), x());
}

template <Scalar T>
int Driver<T>::state_vectors() const {
    return method_->kept_vectors() > 0 ? method_->kept_vectors() * parts() + (in_step() ? 0 : 1) : 0;
}

template <Scalar T>
int Driver<T>::bookmark_vectors() const {
    return state_vectors() + static_cast<int>(waypoints_.iterations().size());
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
        const double residual = residual_of(b(), iterate);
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
    mark.in_step = in_step() ? several_->b.columns : 0;
    if (state_vectors() == 0) return mark;

    int index = 0;
    const auto keep_if_finite = [&](const T* vector) {
        const bool finite = std::isfinite(norm(context_, vector, a_.rows()));
        if (finite) keep(index++, vector);
        return finite;
    };
    if (!in_step() && !keep_if_finite(x())) return mark;
    for (int kept = 0; kept < method_->kept_vectors(); ++kept) {
        method_->copy_kept_vector(kept, scratch());
        for (int part = 0; part < parts(); ++part) {
            if (!keep_if_finite(scratch() + part * a_.rows())) return mark;
        }
    }
    mark.waypoints = waypoints_.iterations();
    for (int j = 0; j < std::ssize(mark.waypoints); ++j) keep(index + j, waypoints_.iterate(j));
    mark.deflated = deflates_;
    mark.vectors = state_vectors();
    mark.scalars = method_->kept_scalars();
    mark.units = units();
    mark.response = response_to_b();
    mark.split = split();
    return mark;
}

template <Scalar T>
void Driver<T>::resume(Resumption from) {
    Run& run = *run_;
    const Bookmark& mark = from.mark;
    findings_.iteration_condition = std::max(findings_.iteration_condition, mark.condition);
    if (mark.history.empty()) return;
    std::vector<double> norms = mark.history;
    for (double& entry : norms) entry *= run.b_norm;
    run.history = ConvergenceHistory(std::move(norms), mark.attempt_start, mark.attempt_residual * run.b_norm);
    run.resumption = std::move(from);
}

template <Scalar T>
const T* Driver<T>::fetched(const Resumption& from, int first, int count) {
    for (int j = 0; j < count; ++j) from.fetch(first + j, scratch() + j * a_.rows());
    return scratch();
}

template <Scalar T>
bool Driver<T>::restore_preconditioner(const Resumption& from) {
    const Bookmark& mark = from.mark;
    for (int j = 0; j < std::ssize(mark.waypoints); ++j)
        waypoints_.add(mark.waypoints[j], fetched(from, mark.vectors + j));

    // The response alone can be blind, where a few huge entries make up the norm.
    const double slack = narrow_.plain ? 1e-5 : 1e-8;
    const bool same = (mark.split == 0 || mark.split == split()) &&
                      std::abs(response_to_b() - mark.response) <= slack * mark.response;
    findings_.restarted_on_resume |= !same;
    deflates_ = has_use_for_waypoints() && (mark.deflated || !same);
    if (deflates_ && !same) waypoints_.add(iterations(), fetched(from, 0));
    if (deflates_) make_method();
    return same && (!mark.deflated || (deflates_ && waypoints_.iterations() == mark.waypoints));
}

template <Scalar T>
bool Driver<T>::resume_method(const Goal& goal) {
    if (!run_->resumption) return false;
    const auto from = *std::exchange(run_->resumption, {});
    const Bookmark& mark = from.mark;
    if (mark.vectors == 0 || mark.vectors != state_vectors() || mark.scalars.size() != method_->kept_scalars().size())
        return false;
    if (mark.units != units()) return false;
    const bool fits = restore_preconditioner(from);
    // The residual of CG or COCG is orthogonal to all the steps so far, even while it stays above that of the guess.
    const MethodKind method = tuner_->plan().method;
    if (!in_step() && (fits || method == MethodKind::cg || method == MethodKind::cocg)) from.fetch(0, x());
    if (!fits) return false;

    const int first_kept = in_step() ? 0 : 1;
    const auto kept_vector = [&](int index) { return fetched(from, first_kept + index * parts(), parts()); };
    method_->resume(goal, kept_vector, mark.scalars);
    // Rounding may have parted the method's residual from the true one, which its state then does not fit.
    const Progress& state = method_->state();
    if (state.stop == running && state.residual <= 1.5 * run_->history.norms().back()) return true;
    x_.copy_from(verified_.data());
    return false;
}

#define INSTANTIATE(T)                                      \
    template const T* Driver<T>::best_so_far();             \
    template Bookmark Driver<T>::bookmark(const Keep&);     \
    template int Driver<T>::bookmark_vectors() const;       \
    template bool Driver<T>::has_use_for_waypoints() const; \
    template void Driver<T>::leave_waypoint();              \
    template void Driver<T>::resume(Resumption);            \
    template bool Driver<T>::resume_method(const Goal&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
