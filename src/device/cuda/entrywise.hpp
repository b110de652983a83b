#pragma once

#include <cuda_runtime_api.h>

#include "device/matrix_view.hpp"

namespace krylith::cuda {

/// matrix = factor matrix.
void scale(cudaStream_t stream, AnyMatrix matrix, ComplexDouble factor);

/// `full` has twice the rate of cudaMemcpy2D. `background` takes only a few blocks of threads.
enum class Pace { full, background };
/// to = from, both in device memory.
void copy_columns(cudaStream_t stream, AnyMatrix to, AnyMatrix from, Pace pace);

}  // namespace krylith::cuda
