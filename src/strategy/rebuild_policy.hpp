#pragma once

#include "precond/preconditioner.hpp"
#include "solve/convergence.hpp"

namespace krylith {

/// Decides how much of a multigrid outlasts new values. It counts the steps that solves take beyond those of the
/// multigrid when it was fresh, for as many digits, and has it made anew once they have cost as much as that would. It
/// looks at no clock, so all ranks decide alike.
class RebuildPolicy {
public:
    explicit RebuildPolicy(Index iteration_limit) : limit_(iteration_limit) {}

    /// After each set-up, for a preconditioner of that cost. `was_offered` is whether a multigrid had been there to
    /// keep.
    void begin(Kept kept, const AttemptCost& cost, bool was_offered);
    /// After an attempt. `kept` is less than at the set-up if the attempt has made its preconditioner anew.
    void record(Kept kept, const Convergence& convergence);

    /// Why the attempt should go on with a fresh multigrid, or nothing.
    [[nodiscard]] std::optional<std::string> objection(const Outlook& outlook, const Convergence& convergence) const;
    /// After that, or any other failure of a multigrid that is not fresh.
    void condemn();
    /// Before the set-up for new values.
    void note_update();

    /// For the next set-up.
    [[nodiscard]] Kept allowance() const;
    /// What the last set-up did, for the report; or nothing.
    [[nodiscard]] const std::string& note() const { return note_; }

private:
    [[nodiscard]] double fresh_steps(double digits) const;

    Index limit_;
    int spoilt_ = 0;   ///< multigrids in a row that did not outlast a single update
    int untried_ = 0;  ///< updates through which none is to be kept
    int updates_ = 0;  ///< since it was fresh
    Kept kept_ = Kept::nothing;
    double rebuild_steps_ = 0;
    double likely_steps_ = 0;  ///< for eight digits
    // Of the solves while it was fresh:
    double steps_ = 0;
    double digits_ = 0;
    Index most_steps_ = 0;

    double excess_ = 0;
    double excess_at_renewal_ = 0;  ///< when the coarse levels last got new values
    std::string verdict_;           ///< why it has to be made anew, once it has
    std::string note_;
};

}  // namespace krylith
