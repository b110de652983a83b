#pragma once

#include <cuda_runtime_api.h>

#include "device/matrix_view.hpp"

namespace krylith::cuda {

/// matrix = factor matrix.
void scale(cudaStream_t stream, AnyMatrix matrix, ComplexDouble factor);
/// to = from, both in device memory, at twice the rate of cudaMemcpy2D.
void copy_columns(cudaStream_t stream, AnyMatrix to, AnyMatrix from);

}  // namespace krylith::cuda
