#pragma once

#include <cuda_runtime_api.h>

#include "device/matrix_view.hpp"

namespace krylith::cuda {

inline constexpr Index small_triangle_rows = 128;

/// b = L⁻¹ b in single precision, for a unit lower triangle of at most that order.
void solve_small_triangle(cudaStream_t stream, AnyMatrix l, AnyMatrix b);

}  // namespace krylith::cuda
