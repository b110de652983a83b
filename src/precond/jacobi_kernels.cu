#include "device/cuda/launch.cuh"
#include "precond/jacobi_kernels.hpp"

namespace krylith {

#define INSTANTIATE(T) KRYLITH_KERNEL(InvertDiagonal<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
