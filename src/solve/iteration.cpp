#include "solve/iteration.hpp"

#include "core/errors.hpp"
#include "linalg/global_operator.hpp"
#include "linalg/precision.hpp"
#include "precond/jacobi.hpp"

namespace krylith {
namespace {

/// Long enough to hide the wait between batches, and short enough to show progress. It does not depend on
/// any timing, since where a batch ends decides where a residual is replaced.
Index largest_batch_for(Index stored_values) { return std::clamp<Index>(4'000'000'000 / (stored_values + 1), 16, 64); }

}  // namespace

template <Scalar T>
Iteration<T>::Iteration(ScaledSystem<T>& system, Findings& findings, Preconditioning<T> preconditioning,
                        const MethodSpec& spec, bool may_be_resumed)
    : system_(system),
      a_(system.matrix().scaled()),
      context_(a_.context()),
      findings_(findings),
      largest_batch_(largest_batch_for(context_.ranks().max(a_.cost().stored_values))),
      preconditioning_(std::move(preconditioning)),
      spec_(spec),
      may_be_resumed_(may_be_resumed),
      recycled_(a_) {
    // The vectors come second, since a preconditioner's set-up needs more memory than it keeps.
    spec.mixed ? void(preconditioning_.template as<Narrow<T>>()) : void(preconditioning_.template as<T>());
    system_.allocate();
    work_on({});
    make_method();
}

template <Scalar T>
std::vector<std::string> Iteration<T>::notes() const {
    std::vector<std::string> all = ready() ? method_->notes() : std::vector<std::string>();
    if (std::string found = preconditioning_.account(); !found.empty()) all.insert(all.begin(), std::move(found));
    if (!fall_back_.empty()) all.push_back(fall_back_);
    return all;
}

template <Scalar T>
void Iteration<T>::work_on(std::optional<Sides> several) {
    const auto one = [&](T* vector) { return Block<T>{vector, a_.rows(), 1, 0}; };
    method_.reset();
    wrappers_.clear();
    global_matrix_.reset();
    global_scaling_ = {};
    sides_ = several.value_or(Sides{one(system_.b()), one(system_.x()), one(system_.best())});
    if (!several || !has_global_form()) return;
    context_.ranks().agree([&] { global_matrix_ = global_matrix(a_, columns()); });
    if (preconditioning_.scales()) global_scaling_ = jacobi(*global_matrix_);
}

template <Scalar T>
template <Scalar S>
Operator<S>* Iteration<T>::own(std::unique_ptr<Operator<S>> wrapper) {
    return static_cast<Operator<S>*>(wrappers_.emplace_back(std::move(wrapper)).get());
}

template <Scalar T>
MethodSpec Iteration<T>::outer_spec() const {
    MethodSpec outer = spec_;
    outer.mixed = spec_.mixed && !preconditioning_.type().single_inside;
    outer.pipelined = spec_.pipelined && (!has_modes() || columns() > 1);  // that form takes only a diagonal
    return outer;
}

template <Scalar T>
template <Scalar S>
Operator<S>* Iteration<T>::inverse_for() {
    if constexpr (!is_single<S>) {
        if (uses_single_precision()) {
            Operator<Narrow<T>>& narrow = *preconditioning_.template as<Narrow<T>>();
            Operator<T>* widened = nullptr;
            context_.ranks().agree([&] { widened = own<T>(std::make_unique<Widened<Narrow<T>>>(narrow)); });
            return widened;
        }
    }
    return preconditioning_.template as<S>();
}

template <Scalar T>
template <Scalar S>
void Iteration<T>::make_method_in() {
    const Communicator& ranks = context_.ranks();
    Operator<S>* inverse = inverse_for<S>();
    if (const RecycleSpace<T>* space = deflates_ ? &recycled_ : columns() == 1 ? modes_ : nullptr) {
        Operator<S>* plain = inverse != nullptr
                                 ? inverse
                                 : own<S>(make_preconditioner<S>(preconditioning_.type(), preconditioning_.input()));
        if (Operator<S>* deflated = own(space->deflate(*plain, spec_.method->needs))) {
            inverse = deflated;
        } else {
            deflates_ = false;
            modes_ = nullptr;
        }
    }
    const T* scaling = inverse == nullptr ? preconditioning_.scaling() : nullptr;
    const auto& b = sides_.b;
    const auto& x = sides_.x;
    std::unique_ptr<Method> made;  // so that all ranks have one, or none
    ranks.agree([&] {
        if (global_matrix_ && inverse != nullptr) inverse = own(global_operator(*inverse, parts()));
        const Problem<S> problem = global_matrix_
                                       ? Problem<S>{*global_matrix_, b.data, x.data, global_scaling_.data(), inverse}
                                       : Problem<S>{a_, b.data, x.data, scaling, inverse, b.columns, b.stride};
        made = krylith::make_method(outer_spec(), problem, spectrum_);
    });
    method_ = std::move(made);
}

template <Scalar T>
void Iteration<T>::make_method() {
    method_.reset();
    wrappers_.clear();
    outer_spec().mixed ? make_method_in<Narrow<T>>() : make_method_in<T>();
}

template <Scalar T>
Stop Iteration<T>::run(Convergence& convergence, const std::function<Stop()>& after_batch) {
    const auto recycle = [&] {
        const Index step = convergence.history.iterations();
        if (may_be_resumed_ && can_recycle() && !deflates_) recycled_.add(step, system_.x());
        if (recording_ != nullptr && columns() == 1 && step >= first_recorded_) recording_->add(step, system_.x());
    };
    const MessageCounts& counts = context_.collectives().counts();
    const Block<T>& x = sides_.x;
    recycle();
    auto stop = static_cast<Stop>(method_->state().stop);
    while (stop == running) {
        const Progress& state = method_->state();
        const double opening = state.residual;
        const MessageCounts before = counts;
        method_->advance(batch_size(convergence));
        convergence.messages += counts - before;
        convergence.history.catch_up(state);
        stop = static_cast<Stop>(state.stop);
        if (stop != running) break;
        recycle();
        if (state.residual < 0.5 * convergence.best_estimate) {
            context_.device().copy(sides_.best.data, x.data, ((x.columns - 1) * x.stride + x.rows) * sizeof(T));
            convergence.best_estimate = state.residual;
        }
        stop = after_batch();
        if (stop != running || !trial_ || columns() > 1) continue;
        const int restart = trial_->next_length(opening, state.residual, convergence.outlook(state.goal.limit));
        if (std::exchange(spec_.restart, restart) == restart) continue;
        make_method();
        method_->start(goal(convergence));
        stop = static_cast<Stop>(method_->state().stop);
    }
    condition_ = std::max(condition_, method_->condition_estimate());
    findings_.iteration_condition = std::max(findings_.iteration_condition, condition_);
    return stop;
}

/// Grows while little is known, and shrinks as the end nears: steps past it do nothing, but still send messages.
template <Scalar T>
Index Iteration<T>::batch_size(const Convergence& convergence) const {
    constexpr Index smallest = 4;
    const ConvergenceHistory& history = convergence.history;
    const Index done = history.attempt_iterations();
    const double left = std::min(history.iterations_to(convergence.target) + 1, static_cast<double>(largest_batch_));
    Index wanted = std::clamp(static_cast<Index>(left), smallest, std::max(smallest, done));
    // A long solve recycles evenly spaced iterates. That holds without checkpoints too, so that they alter nothing.
    const bool recycles = can_recycle() || (has_modes() && recording_ != nullptr);
    if (recycles && done >= 32) wanted = std::min(wanted, std::max(2 * smallest, done / RecycleSpace<T>::most));
    return std::min({wanted, system_.settings().max_iterations - history.iterations(), a_.range().global});
}

template <Scalar T>
double Iteration<T>::try_alone(const T* b, double target, Index steps) {
    context_.device().zero(system_.x(), a_.rows() * sizeof(T));
    Spectrum spectrum;
    std::unique_ptr<Method> alone;
    const auto make = [&]<Scalar S>(Operator<S>* inverse) {
        const Problem<S> problem{a_, b, system_.x(), preconditioning_.scaling(), inverse};
        context_.ranks().agree([&] { alone = krylith::make_method(outer_spec(), problem, spectrum); });
    };
    const std::size_t wrappers = wrappers_.size();
    outer_spec().mixed ? make(inverse_for<Narrow<T>>()) : make(inverse_for<T>());
    for (alone->start({target, 0, steps}); alone->state().stop == running;)
        alone->advance(std::min(largest_batch_, steps - alone->state().iterations()));
    const double left = alone->state().residual;
    alone.reset();
    wrappers_.resize(wrappers);
    return left;
}

// A little drift spoils the recurrence and not the preconditioner, which then need not be set up again.
template <Scalar T>
bool Iteration<T>::fall_back(Stop stop) {
    if (!std::exchange(widens_, false)) {
        const MethodSpec failed = spec_;
        spec_.mixed = false;
        if (!system_.settings().pipelined) spec_.pipelined = false;
        if (spec_ == failed) return false;
        fall_back_ =
            fmt::format("{} lost too much to rounding, so the solve went on with {}", name_of(failed), name_of(spec_));
        widens_ =
            stop == drifting && !preconditioning_.type().single_inside && preconditioning_.is_in_single() && !deflates_;
    }
    try {
        make_method();
    } catch (const MachineError& error) {
        if (!error.on_every_rank()) throw;
        return false;  // another preconditioner may still fit
    } catch (const Unsuited&) {
        return false;  // it was made for earlier values
    }
    return true;
}

template <Scalar T>
bool Iteration<T>::can_recycle() const {
    const PreconditionerInput<T>& input = preconditioning_.input();
    const bool can_deflate = input.definite ? input.hermitian : !spec_.method->restarted;
    return preconditioning_.type().depends_on_partition && can_deflate && columns() == 1;
}

template <Scalar T>
void Iteration<T>::deflate() {
    deflates_ = true;
    make_method();
}

// A correction for an indefinite matrix would have to keep the symmetry, and then does more harm than good.
template <Scalar T>
bool Iteration<T>::can_deflate() const {
    if (spec_.pipelined && system_.settings().pipelined) return false;
    return spec_.method->needs == MethodType::Needs::nothing ||
           (spec_.method->descends() && preconditioning_.input().hermitian);
}

template <Scalar T>
bool Iteration<T>::deflate_by(const RecycleSpace<T>* space) {
    modes_ = space;
    try {
        make_method();
    } catch (const MachineError& error) {
        if (!error.on_every_rank() || space == nullptr) throw;
        deflate_by(nullptr);
    }
    return modes_ == space;
}

template <Scalar T>
void Iteration<T>::forget_recycle_space() {
    recycled_ = RecycleSpace<T>(a_);
    if (std::exchange(deflates_, false)) make_method();
}

#define INSTANTIATE(T) template class Iteration<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
