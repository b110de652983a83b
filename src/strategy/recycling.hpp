#pragma once

#include "solve/earlier_solutions.hpp"
#include "solve/verified_solve.hpp"
#include "strategy/deflation.hpp"

namespace krylith {

/// What the solves with one system hand on to later ones, also across new values: their solutions, as a better guess,
/// and their slow modes. It decides how much memory they get, and when they are worth using. The first call of a solver
/// runs as it would without. All is collective, and decided by counts.
template <Scalar T>
class Recycling {
public:
    explicit Recycling(const EquilibratedMatrix<T>& a);

    /// Around a call with so many right-hand sides. A solve that `may_be_resumed` is not deflated, since its checkpoint
    /// has no place for the modes.
    void begin_call(int right_hand_sides, bool may_be_resumed);
    void end_call(Report& report);

    /// Before a right-hand side takes its first step alone. Unless it `is_new`, it has taken some in a batch or in
    /// another run.
    void prepare(VerifiedSolve<T>& solve, Iteration<T>& iteration, const Strategy& strategy, bool is_new);
    /// For one in a batch, after the system's `begin`. Gives the residual of the x that it leaves there.
    Residual improve_in_batch(const Iteration<T>& iteration, const Strategy& strategy, const Residual& of_guess);
    [[nodiscard]] bool is_overdue(const Outlook& outlook) const { return deflation_.is_overdue(outlook); }
    /// After an attempt has failed. True if it was deflated, and now is not.
    bool stop_deflating(Iteration<T>& iteration);
    /// Before the right-hand side ends. `last` is the iteration of its last attempt, or null.
    void learn(const VerifiedSolve<T>& solve, Stop stop, Iteration<T>* last, const Traits& traits);

    /// Before new values come: forgets all, unless there is memory to set them up beside it. `running` may be null.
    void make_room(Iteration<T>* running);
    /// Once they have, before anything is set up for them.
    void follow(const EquilibratedMatrix<T>& from, const EquilibratedMatrix<T>& to);
    /// True if that frees memory.
    bool forget();

private:
    /// What the report says of a call.
    struct Use {
        bool tried = false;
        int solutions = 0;
        double gain = HUGE_VAL;  ///< the least by which a combination lowered the first residual
        int modes = 0;
        bool modes_failed = false;
    };

    std::optional<Residual> improve(const Iteration<T>& iteration, const StepPasses& passes, const Residual& of_guess,
                                    bool may_take_a_step);
    void remember(const ScaledSystem<T>& system, const Traits& traits);
    /// Not collective. This rank's share of the memory that is free.
    [[nodiscard]] double free_bytes() const;
    /// For all that is kept, in vectors.
    int memory(const ScaledSystem<T>& system);
    [[nodiscard]] int wanted_solutions() const;

    const Context& context_;
    int sharers_;  ///< of the device's memory
    EarlierSolutions<T> solutions_;
    Deflation<T> deflation_;
    std::optional<NullSpace<T>> constant_;
    std::optional<int> memory_;
    bool has_learned_ = false;
    double gain_per_step_ = 0;  ///< the logarithm of that by which the residual last fell
    Index futile_calls_ = 0;    ///< in a row, in which no combination was worth making

    // Of the call under way.
    int right_hand_sides_ = 1;
    bool may_be_resumed_ = false;
    bool draws_on_memory_ = false;
    bool is_watched_ = false;  ///< the right-hand side under way, by the deflation
    Use use_;
};

}  // namespace krylith
