#pragma once

#include <cuda_runtime_api.h>

#include "device/matrix_view.hpp"

namespace krylith::cuda {

/// Writes a single-precision matrix three times, one copy below the other: twice the bits that TF32 keeps, and once
/// what they leave over.
struct Split {
    AnyMatrix from;
    bool transposed;
    bool conjugated;
    void* to;
    Index height;  ///< of each copy; a multiple of 32, filled up with zeros
    int low_part;  ///< the copy that holds the remainder
};

void split(cudaStream_t stream, const Split& job);
/// matrix = factor matrix.
void scale(cudaStream_t stream, AnyMatrix matrix, ComplexDouble factor);

}  // namespace krylith::cuda
