#pragma once

#include <array>
#include <vector>

#include "core/types.hpp"

namespace krylith {

/// Where the driver stands with one right-hand side. It holds for any ranks and either device.
struct Bookmark {
    std::vector<double> history;  ///< relative to b; empty if the right-hand side is yet to begin
    Index attempt_start = 0;      ///< the iterations before this attempt
    double attempt_residual = 0;  ///< and the residual that they left
    double condition = 0;

    // The method's state, which may be dropped at the price of a restart.

    int vectors = 0;  ///< the latest iterate, then the method's own; none if a restart loses nothing
    std::vector<double> scalars;
    std::array<int, 2> units{};  ///< the powers of two by which A and x were scaled
    double response = 0;         ///< ‖M⁻¹ b‖, since the state is valid with that preconditioner alone
};

}  // namespace krylith
