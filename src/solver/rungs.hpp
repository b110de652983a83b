#pragma once

#include "solver/settings.hpp"
#include "solver/traits.hpp"

namespace krylith {

/// A method and a preconditioner to attempt. Costs are rough, and counted in steps of CG with Jacobi.
struct Rung {
    MethodKind method;
    PreconditionerKind preconditioner;
    double step_cost = 1;
    double setup_cost = 0;
    double likely_steps = HUGE_VAL;  ///< infinite where nothing tells beforehand
};

struct Rungs {
    std::vector<Rung> in_order;  ///< at least one: the likely fastest, then ever more robust ones
    std::string why_first;       ///< empty if the user left no choice
};

/// The attempts that suit the matrix and obey the settings. Refuses settings that contradict each other.
Rungs choose_rungs(const Settings& settings, const Traits& traits);

}  // namespace krylith
