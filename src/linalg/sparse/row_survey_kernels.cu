#include "device/cuda/launch_lean.cuh"
#include "linalg/sparse/row_survey_kernels.hpp"

namespace krylith {

#define INSTANTIATE(T) KRYLITH_LEAN_KERNEL(is_complex<T> ? 2 : 3, ClassifyRows<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
