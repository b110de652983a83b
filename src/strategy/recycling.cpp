#include "strategy/recycling.hpp"

#include "core/errors.hpp"
#include "core/host_memory.hpp"

namespace krylith {
namespace {

/// For each right-hand side of a call. More gain little, since the tolerance is then all that tells them apart.
constexpr int usual_solutions = 12;
/// While none is of use, only a few are kept, but for a new trial after so many calls.
constexpr Index calls_between_trials = 64;
/// To make a combination and check it, beside a pass for each solution.
constexpr double passes_of_a_combination = 12;

/// A combination that meets the tolerance may still miss most of a small change from the caller's guess, and a time
/// loop would add those errors up. So it takes a step, as the guess would have, unless it has gained this much.
constexpr double gain_that_needs_no_step = 1e3;

/// False if memory did not suffice.
bool if_there_is_room(const std::function<void()>& work) {
    try {
        work();
        return true;
    } catch (const MachineError& error) {
        if (!error.on_every_rank()) throw;
        return false;
    }
}

}  // namespace

template <Scalar T>
Recycling<T>::Recycling(const EquilibratedMatrix<T>& a)
    : context_(a.given().context()),
      sharers_(context_.device().works_in_host_memory() ? context_.ranks().node().size() : 1),
      deflation_(a.scaled()) {}

template <Scalar T>
void Recycling<T>::begin_call(int right_hand_sides, bool may_be_resumed) {
    right_hand_sides_ = right_hand_sides;
    may_be_resumed_ = may_be_resumed;
    draws_on_memory_ = has_learned_;
    use_ = {};
}

template <Scalar T>
void Recycling<T>::end_call(Report& report) {
    if (use_.tried) futile_calls_ = use_.solutions > 0 ? 0 : futile_calls_ + 1;
    const auto several = [](int count) { return count == 1 ? "" : "s"; };
    if (use_.solutions > 0) {
        report.notes.push_back(fmt::format("starting from {} earlier solution{} cut the first residual by {:.2g}",
                                           use_.solutions, several(use_.solutions), use_.gain));
    }
    if (use_.modes > 0) {
        report.notes.push_back(fmt::format("{} slow mode{} of earlier solves deflated the iteration{}", use_.modes,
                                           several(use_.modes), use_.modes_failed ? ", until that failed" : ""));
    }
}

template <Scalar T>
double Recycling<T>::free_bytes() const {
    const Device& device = context_.device();
    if (!device.works_in_host_memory()) return static_cast<double>(device.free_bytes());
    const double share = static_cast<double>(device.total_bytes()) / sharers_;
    return std::min(share - static_cast<double>(device.peak_bytes()), bytes_left_by_ulimit());
}

// The reserve is for what a solve allocates on its way, such as a method in double precision.
template <Scalar T>
int Recycling<T>::memory(const ScaledSystem<T>& system) {
    if (memory_) return *memory_;
    const double free = free_bytes();
    const double bytes = std::min(free / 4, free - static_cast<double>(context_.device().peak_bytes()) / 2);
    const auto vector_bytes = static_cast<double>(Vectors<T>::stride_for(system.matrix().given().rows()) * sizeof(T));
    return memory_.emplace(static_cast<int>(context_.ranks().min(std::clamp(bytes / vector_bytes, 0.0, 1e6))));
}

template <Scalar T>
int Recycling<T>::wanted_solutions() const {
    constexpr int most = EarlierSolutions<T>::most;
    const int sides = std::min(right_hand_sides_, most);
    const bool rests = futile_calls_ % calls_between_trials > usual_solutions;
    const int wanted = std::min(most, rests ? sides : sides * usual_solutions);
    return ceil_divide(wanted, EarlierSolutions<T>::block) * EarlierSolutions<T>::block;
}

template <Scalar T>
std::optional<Residual> Recycling<T>::improve(const Iteration<T>& iteration, const StepPasses& passes,
                                              const Residual& of_guess, bool may_take_a_step) {
    if (!draws_on_memory_ || solutions_.size() == 0 || of_guess.suffices || !std::isfinite(of_guess.norm)) return {};
    const double steps = (solutions_.size() + passes_of_a_combination) / passes.plain;
    const double least_gain = std::clamp(std::exp(steps * gain_per_step_), 2.0, gain_that_needs_no_step);
    use_.tried = true;
    const auto found = solutions_.improve(iteration.system(), of_guess, least_gain, [&](const Residual& residual) {
        return may_take_a_step || !residual.suffices || gain_that_needs_no_step * residual.norm <= of_guess.norm;
    });
    if (!found) return {};
    use_.solutions = std::max(use_.solutions, solutions_.size());
    use_.gain = std::min(use_.gain, of_guess.norm / std::max(found->norm, epsilon<T> * of_guess.norm));
    return found;
}

template <Scalar T>
Residual Recycling<T>::improve_in_batch(const Iteration<T>& iteration, const Strategy& strategy,
                                        const Residual& of_guess) {
    if (iteration.preconditioning().type().exact) return of_guess;
    return improve(iteration, {strategy, iteration.spec()}, of_guess, false).value_or(of_guess);
}

template <Scalar T>
void Recycling<T>::prepare(VerifiedSolve<T>& solve, Iteration<T>& iteration, const Strategy& strategy, bool is_new) {
    is_watched_ = false;
    if (!is_new || iteration.preconditioning().type().exact) return;
    const StepPasses passes(strategy, iteration.spec());
    const Residual of_guess = solve.residual();
    if (const auto found = improve(iteration, passes, of_guess, true))
        solve.start_at(*found, gain_that_needs_no_step * found->norm > of_guess.norm);
    if (may_be_resumed_ || solve.residual().suffices) return;
    const int vectors = memory(iteration.system()) - EarlierSolutions<T>::block - wanted_solutions();
    deflation_.prepare(iteration, passes, vectors, draws_on_memory_);
    use_.modes = std::max(use_.modes, deflation_.modes());
    is_watched_ = true;
}

template <Scalar T>
bool Recycling<T>::stop_deflating(Iteration<T>& iteration) {
    is_watched_ = false;
    iteration.record_in(nullptr);
    if (!iteration.has_modes()) return false;
    use_.modes_failed = true;
    deflation_.give_up();
    iteration.deflate_by(nullptr);
    return true;
}

template <Scalar T>
void Recycling<T>::learn(const VerifiedSolve<T>& solve, Stop stop, Iteration<T>* last, const Traits& traits) {
    const bool was_watched = std::exchange(is_watched_, false);
    if (last != nullptr) last->record_in(nullptr);
    if (stop == stopped) return;
    // Nothing that may have led to a failure is kept.
    if (stop != converged || last == nullptr || last->preconditioning().type().exact) return void(forget());

    const ConvergenceHistory& history = solve.convergence().history;
    const Index steps = history.iterations();
    if (steps == 0) return;
    has_learned_ = true;
    const double gain = std::log(history.norms().front() / std::max(solve.residual().norm, 1e-300));
    gain_per_step_ = std::max(0.0, gain / static_cast<double>(steps));
    const bool fits = if_there_is_room([&] {
        if (was_watched) deflation_.learn(*last, steps, gain);
        remember(last->system(), traits);
    });
    if (fits) return;
    forget();
    memory_ = 0;
}

// Without their parts in a null space, which no residual would keep from growing as they are extrapolated.
template <Scalar T>
void Recycling<T>::remember(const ScaledSystem<T>& system, const Traits& traits) {
    constexpr int block = EarlierSolutions<T>::block;
    // One block is for the images after an update.
    const int room = std::clamp((memory(system) / block - 1) * block, 0, wanted_solutions());
    solutions_.shrink_to(room);
    if (room == 0) return;
    T* x = solutions_.add(system, room);
    const EquilibratedMatrix<T>& a = system.matrix();
    const NullSpace<T>* null_space = system.null_space_of_x();
    if (null_space == nullptr && traits.constant_is_null) {
        if (!constant_) constant_ = NullSpace<T>::constant(context_, a.given().rows());
        null_space = &*constant_;
    }
    if (null_space == nullptr) return;
    change_units<T>(x, &a, nullptr);
    null_space->project_out(x);
    change_units<T>(x, nullptr, &a);
}

template <Scalar T>
void Recycling<T>::make_room(Iteration<T>* running) {
    const auto most_so_far = static_cast<double>(context_.device().peak_bytes());
    if (!has_learned_ || context_.ranks().all(free_bytes() >= most_so_far)) return;
    forget();
    if (running != nullptr && running->has_modes()) running->deflate_by(nullptr);
}

template <Scalar T>
void Recycling<T>::follow(const EquilibratedMatrix<T>& from, const EquilibratedMatrix<T>& to) {
    deflation_.follow(from, to);
    if (!if_there_is_room([&] { solutions_.follow(from, to); })) forget();
}

template <Scalar T>
bool Recycling<T>::forget() {
    const bool held = solutions_.size() > 0;
    solutions_ = {};
    constant_.reset();
    memory_.reset();
    return deflation_.forget() || held;
}

#define INSTANTIATE(T) template class Recycling<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
