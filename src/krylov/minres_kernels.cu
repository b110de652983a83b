#include "device/cuda/launch.cuh"
#include "krylov/minres_kernels.hpp"

namespace krylith {

#define INSTANTIATE(T)                     \
    KRYLITH_KERNEL(minres::FirstVector<T>) \
    KRYLITH_KERNEL(minres::Open<T>)        \
    KRYLITH_KERNEL(minres::Move<T>)        \
    KRYLITH_KERNEL(minres::Advance<T>)     \
    KRYLITH_KERNEL(minres::Divide<T>)      \
    KRYLITH_KERNEL(minres::Conclude<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
