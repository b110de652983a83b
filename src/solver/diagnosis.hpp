#pragma once

#include <krylith/report.hpp>

#include "solver/driver.hpp"
#include "solver/traits.hpp"

namespace krylith {

/// Puts into words what a solve has shown of its system: the null space, the digits that x can be trusted to,
/// and after a failure its cause and remedy. `worst` is the outcome that the report's reason comes from.
void diagnose(Report& report, const Outcome& worst, const Findings& findings, const Traits& traits,
              const Settings& settings);

}  // namespace krylith
