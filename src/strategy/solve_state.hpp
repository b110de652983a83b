#pragma once

#include "precond/interruption.hpp"
#include "solve/iteration_state.hpp"
#include "strategy/strategy.hpp"

namespace krylith {

/// All but x of a solve between two batches of steps. It holds for any ranks and either device.
template <class T>
struct SolveState {
    Outcomes outcomes;
    StrategyState strategy;
    IterationState<T> iteration;
};

/// What is handed down to a solve to follow, save or stop it. All is collective, and gives the same on every rank.
template <class T>
class SolveObserver {
public:
    /// It also puts the best iterate so far into the caller's x, and does not alter the solve's course.
    using Capture = std::function<SolveState<T>()>;

    SolveObserver() = default;
    SolveObserver(const SolveObserver&) = delete;
    SolveObserver& operator=(const SolveObserver&) = delete;
    virtual ~SolveObserver() = default;

    /// Whether `pause` ever captures the state.
    [[nodiscard]] virtual bool saves() const { return false; }
    /// Asked once. That of an earlier solve with this system and these settings, whose x is then the guess.
    virtual std::optional<SolveState<T>> earlier_state() { return {}; }
    /// Asked again and again during the set-up of a preconditioner, unless it is empty. True cuts that short, and the
    /// solve stops with a last call of `pause`.
    virtual std::function<bool()> interruption() { return {}; }
    [[nodiscard]] virtual TimeAllowed time_for_set_up() const { return {}; }
    /// Once a set-up has proved too slow for that, whether or not it `fits_next_run`. The solve stops as after an
    /// interruption.
    virtual void give_up(const std::string& /*cause*/, bool /*fits_next_run*/) {}
    /// After the first set-up.
    virtual void begin() {}
    /// After each batch of steps. True stops the solve, with a last call of `pause`.
    virtual bool watch(const Status& /*status*/) { return false; }
    /// Next, if the attempt goes on, and between right-hand sides. True stops the solve.
    virtual bool pause(const Capture& /*capture*/) { return false; }
};

}  // namespace krylith
