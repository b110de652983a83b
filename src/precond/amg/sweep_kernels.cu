#include "device/cuda/launch.cuh"
#include "precond/amg/sweep_kernels.hpp"

namespace krylith {

#define INSTANTIATE(S) KRYLITH_KERNEL(amg::RaiseWeightsOfLongRows<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

#define INSTANTIATE_WIDE(T) KRYLITH_KERNEL(amg::WeightsUnderConvection<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
