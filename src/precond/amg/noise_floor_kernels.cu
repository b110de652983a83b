#include "device/cuda/launch.cuh"
#include "precond/amg/noise_floor_kernels.hpp"

namespace krylith {

#define INSTANTIATE_WIDE(T) KRYLITH_KERNEL(amg::RoundingOfRows<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)
#define INSTANTIATE(S) KRYLITH_KERNEL(amg::RestrictRounding<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
