#pragma once

#include "solve/settings.hpp"
#include "strategy/traits.hpp"

namespace krylith {

/// A method and a preconditioner to attempt.
struct AttemptSpec {
    const MethodType* method;
    const PreconditionerType* preconditioner;
    AttemptCost cost{};
    bool direct = false;  ///< it goes by the name of --method lu

    /// As the options and the report name them.
    [[nodiscard]] std::string method_name() const { return std::string(direct ? "lu" : method->name); }
    [[nodiscard]] std::string preconditioner_name() const {
        return std::string(direct ? "none" : preconditioner->name);
    }
};

struct AttemptOrder {
    std::vector<AttemptSpec> in_order;  ///< at least one: the likely fastest, then ever more robust ones
    std::string why_first;              ///< empty if the user left no choice
};

/// Whether the first attempt may be a factorisation, as far as the traits tell. Their `fill` has the last word.
bool may_start_with_factors(const Settings& settings, const Traits& traits);

/// What an attempt costs on a matrix with these traits.
AttemptCost cost_of(const AttemptSpec& attempt, const Traits& traits);

/// The attempts that suit the matrix and obey the settings. Refuses settings that contradict each other.
AttemptOrder choose_attempts(const Settings& settings, const Traits& traits);

}  // namespace krylith
