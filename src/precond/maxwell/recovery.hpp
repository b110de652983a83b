#pragma once

#include "precond/maxwell/real_form.hpp"

namespace krylith::maxwell {

/// Collective. A discrete gradient from the matrix alone, unchecked and in the user's units. `units` turn this rank's
/// unknowns into those, and may be null.
RealCsr recover_gradient(const RealCsr& a, const double* units);

}  // namespace krylith::maxwell
