#pragma once

#include "precond/maxwell/real_form.hpp"

namespace krylith::maxwell {

/// Collective. The sum of the inverses of A on the star of each vertex (Arnold, Falk and Winther, 2000), as a smoother.
/// Unlike the diagonal, it reduces the local fields of little energy that slivers and stretched elements have. A star
/// is cut at the borders between ranks, so the result has no ghosts.
LocalCsr<double> star_inverses(const RealCsr& a, const RealCsr& gradient);

}  // namespace krylith::maxwell
