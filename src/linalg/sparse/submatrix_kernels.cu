#include "device/cuda/launch.cuh"
#include "linalg/numbering_kernels.hpp"
#include "linalg/sparse/submatrix_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(NumberMembers<double>)
#define INSTANTIATE(T) KRYLITH_KERNEL(submatrix::MarkMembers<T>) KRYLITH_KERNEL(submatrix::CopyEntries<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
