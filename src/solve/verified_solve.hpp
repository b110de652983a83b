#pragma once

#include "solve/iteration_state.hpp"

namespace krylith {

/// One right-hand side, from its guess to the x that the user gets. It checks what methods claim against the true
/// residual, restarts them, and keeps the best x over any number of attempts. All is collective.
template <Scalar T>
class VerifiedSolve {
public:
    /// Takes b and the guess from the system, which must outlive it. `later_solves` is how many more will follow.
    VerifiedSolve(ScaledSystem<T>& system, int later_solves);

    // Before the first attempt, one of:

    /// Takes the better guess that the system has been given. If it `must_step`, it does even if that suffices.
    void start_at(const Residual& residual, bool must_step);
    /// That attempt goes on with one whose best iterate was the guess.
    void resume(SavedIteration<T> saved);
    /// Takes the best of these iterates, which are for a b of norm 1, if it is better than the guess. False if it is
    /// still far from the goal: the steps of `history` then belong to no attempt.
    bool start_from(std::initializer_list<const T*> iterates, const std::vector<double>& history);

    /// Goes on from the best x so far.
    Stop attempt(Iteration<T>& iteration, const IterationObserver& observer);
    /// After one has failed. False if x is as good as double precision allows.
    bool prepare_retry(const MethodType& failed);
    /// Leaves the solution in the system. `last` is the iteration of the last attempt, or null.
    Outcome end(Stop stop, Iteration<T>* last);

    [[nodiscard]] const Convergence& convergence() const { return convergence_; }
    [[nodiscard]] const Residual& residual() const { return residual_; }
    /// The least rtol that x met at the end of the last attempt.
    [[nodiscard]] double reached() const { return residual_.reached(); }
    /// For an observer: in the user's units, until the next call. Nothing unless it is finite.
    [[nodiscard]] std::optional<const T*> best_so_far();

private:
    Stop restart_until_done(Iteration<T>& iteration, const IterationObserver& observer);
    void correct_target(Method& method);
    Residual settle_on_best();
    [[nodiscard]] Accuracy accuracy(const Iteration<T>* last);
    [[nodiscard]] bool set_aside_is_better() const { return set_aside_ && set_aside_->second.beats(residual_); }

    ScaledSystem<T>& system_;
    const Context& context_;
    Index rows_;
    Residual residual_;  ///< of x
    Convergence convergence_;
    double next_probe_ = 0;  ///< the method's residual below which its target is next corrected
    std::optional<std::pair<Buffer<T>, Residual>> set_aside_;  ///< an x that was no good to go on from
    bool continues_attempt_ = false;
    bool must_step_ = false;
    std::optional<SavedIteration<T>> saved_;  ///< until the method has started
};

}  // namespace krylith
