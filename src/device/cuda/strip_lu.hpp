#pragma once

#include <cuda_runtime_api.h>

#include "device/matrix_view.hpp"

namespace krylith::cuda {

/// The most columns that `factor_strips` takes.
inline constexpr Index strips_width = 128;

/// The workspace for a panel of that height.
std::size_t strips_bytes(const AnyMatrix& panel);

/// Factors the columns from `first` up to `end` of a single-precision panel, from the diagonal down, and swaps whole
/// rows of the panel. Pivots are given as by LAPACK, but come from tournaments among the blocks of threads, one for
/// each strip of 32 columns. Partial pivoting would have all blocks meet once for each column.
void factor_strips(cudaStream_t stream, AnyMatrix panel, Index first, Index end, Index* pivots, char* workspace);

}  // namespace krylith::cuda
