#pragma once

// What cannot fit, or cannot end in time, is not begun. All is collective.

#include "precond/direct/factor_cost.hpp"
#include "precond/direct/factors.hpp"

namespace krylith {

/// Whether each node has room for what its ranks need.
bool fits_on_hosts(const Communicator& ranks, double bytes);

/// For factors of which this rank would hold so many bytes. `memory` is what is short, such as "host memory".
[[noreturn]] void refuse_factors(const Communicator& ranks, double bytes, const char* memory);

/// Throws TooSlow or Postponed unless each rank's multiply-adds can end within the time limit, at the rate of a product
/// that is timed on its device or, for MUMPS, its cores.
void require_time_for(const Context& context, FactorSpec::Library library, double multiply_adds);

/// Before the matrix is gathered and ordered, which may take minutes: throws as those two do if the `work` is far
/// too large, whatever the error of its estimate. Unless it is `shared`, each rank has that much.
void require_hope_for(const Context& context, FactorSpec::Library library, const FactorWork& work, bool shared);

}  // namespace krylith
