#pragma once

#include "linalg/dense/lu.hpp"
#include "linalg/dense/lu_continuity.hpp"

// Both are collective, and wait. `lane` is the main one.
namespace krylith {

/// Those of the factorisation that `continuity` resumes, on the device.
template <Scalar F>
DistributedMatrix<F> resumed_entries(const Context& context, Lane& lane, Index n, LuContinuity<Wide<F>>& continuity);

/// Begins or resumes `lu`, which works on `entries`, and goes on until it ends, breaks down or `continuity` stops it.
template <Scalar F>
void factor_with_pauses(const Context& context, Lane& lane, Lu<F>& lu, const DistributedView<F>& entries,
                        LuContinuity<Wide<F>>& continuity);

}  // namespace krylith
