#pragma once

#include "device/buffer.hpp"
#include "device/row_lanes.hpp"
#include "linalg/sell/slice_layout_kernels.hpp"

namespace krylith {

/// The band that holds most of the rows, with little padding, or else one of no width. It does not know yet where its
/// values will start. Waits.
Band find_band(Device& device, const CsrPattern& csr, RowLanes lanes);

/// How far a band is from symmetric: 0 if it is so exactly, and near ε if it is but for rounding. Waits.
template <class S>
double asymmetry(Device& device, const Band& band, const S* values);

}  // namespace krylith
