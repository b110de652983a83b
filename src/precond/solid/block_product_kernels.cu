#include "device/cuda/launch.cuh"
#include "precond/solid/prolongator_kernels.hpp"

namespace krylith {

#define INSTANTIATE_SHAPE(T, size, width)                                          \
    KRYLITH_KERNEL(solid::SmoothTentative<T, solid::BlockShape<size, width>>)      \
    KRYLITH_KERNEL(solid::MultiplyBlocks<T, solid::BlockShape<size, width>, true>) \
    KRYLITH_KERNEL(solid::MultiplyBlocks<T, solid::BlockShape<size, width>, false>)

#define INSTANTIATE(T)         \
    INSTANTIATE_SHAPE(T, 3, 6) \
    INSTANTIATE_SHAPE(T, 6, 6) \
    INSTANTIATE_SHAPE(T, 2, 3) \
    INSTANTIATE_SHAPE(T, 3, 3) \
    INSTANTIATE_SHAPE(T, 0, 0)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
