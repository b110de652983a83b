#pragma once

#include "solve/convergence.hpp"
#include "strategy/attempts.hpp"

namespace krylith {

/// The way through a FallbackSequence so far. It names the attempts, since other ranks or another device have other
/// ones.
struct FallbackHistory {
    struct Visit {
        std::string method;
        std::string preconditioner;
        std::optional<double> projected{};
    };

    std::vector<Visit> visits;
    std::size_t current = 0;  ///< among the visits
    bool moved = false;
    bool returned = false;

    /// Once the iteration limit is raised, an attempt that was too slow for the old one deserves a return.
    void forget_limit(double old_limit);
};

/// Decides when to leave an attempt, and which comes next. It looks at counts and never at a clock, so all ranks
/// and all runs decide alike.
class FallbackSequence {
public:
    explicit FallbackSequence(std::vector<AttemptSpec> attempts);

    [[nodiscard]] FallbackHistory history() const;
    /// Puts the attempts of the history first, and goes to its current one. If it lacks that, it goes to the next and
    /// gives false.
    bool follow(const FallbackHistory& history);

    [[nodiscard]] const AttemptSpec& attempt() const { return records_[current_].attempt; }
    [[nodiscard]] bool has_moved() const { return moved_; }

    /// Whether the next attempt has a preconditioner where this one has only the diagonal.
    [[nodiscard]] bool next_is_stronger() const;

    /// Why the attempt should end now, or nothing.
    [[nodiscard]] std::optional<std::string> objection(const Outlook& outlook);
    /// Whether the last objection was that a factorisation would be cheaper.
    [[nodiscard]] bool favours_factors() const { return favours_factors_; }
    /// Once more is known of the matrix. Drops the later attempts whose set-up would cost more than `most_steps`, and
    /// gives the highest such cost.
    std::optional<double> reprice(const Traits& traits, double most_steps);

    /// After an attempt has failed or met an objection, when all attempts have `taken` so many steps. False if nothing
    /// else is worth `allowed` more.
    bool advance(Index allowed, Index taken = 0);
    /// The same after a set-up has failed. If it gives false, the attempt is again the last that could be set up.
    bool skip();

private:
    struct Record {
        AttemptSpec attempt;
        std::optional<double> projected{};  ///< when it was left for being slow
        bool usable = true;
    };

    [[nodiscard]] std::optional<std::size_t> most_promising() const;
    void bring_factors_forward(Index taken);
    bool move_to(std::size_t next);

    std::vector<Record> records_;
    std::size_t current_ = 0;
    bool moved_ = false;
    bool favours_factors_ = false;
    bool returned_ = false;  ///< to an earlier attempt, which then runs to the end
};

}  // namespace krylith
