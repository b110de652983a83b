#include "device/cuda/launch.cuh"
#include "krylov/minres_kernels.hpp"

namespace krylith {

#define INSTANTIATE(T)                        \
    KRYLITH_KERNEL(minres::FirstVector<T>)    \
    KRYLITH_KERNEL(minres::Open<T>)           \
    KRYLITH_KERNEL(minres::FirstDirection<T>) \
    KRYLITH_KERNEL(minres::Orthogonalise<T>)  \
    KRYLITH_KERNEL(minres::Update<T>)         \
    KRYLITH_KERNEL(minres::Conclude<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
