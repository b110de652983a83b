#pragma once

#include "precond/maxwell/real_form.hpp"

namespace krylith::maxwell {

/// Collective. A discrete gradient from the matrix alone, unchecked. `units` turn this rank's unknowns into the
/// user's, and may be null.
RealCsr recover_gradient(const RealCsr& a, const double* units);

}  // namespace krylith::maxwell
