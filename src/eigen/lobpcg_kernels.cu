#include "device/cuda/launch.cuh"
#include "eigen/lobpcg_kernels.hpp"

namespace krylith {

#define INSTANTIATE(T)                      \
    KRYLITH_KERNEL(lobpcg::RandomForces<T>) \
    KRYLITH_KERNEL(lobpcg::UnitVectors<T>)  \
    KRYLITH_KERNEL(lobpcg::SubtractBlock<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
