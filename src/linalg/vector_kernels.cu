#include "device/cuda/launch.cuh"
#include "linalg/vector_kernels.hpp"

namespace krylith {

#define INSTANTIATE(S)                      \
    KRYLITH_KERNEL(SquaredNorm<S>)          \
    KRYLITH_BATCHED_KERNEL(RealForm<S>)     \
    KRYLITH_BATCHED_KERNEL(BilinearForm<S>) \
    KRYLITH_KERNEL(Normalise<S, S>)         \
    KRYLITH_KERNEL(Convert<Wide<S>, S>)     \
    KRYLITH_KERNEL(Gather<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

#define INSTANTIATE_WIDE(T)                       \
    KRYLITH_KERNEL(ScaledSquaredNorm<T>)          \
    KRYLITH_KERNEL(BilinearForm<T>)               \
    KRYLITH_KERNEL(RealForm<T>)                   \
    KRYLITH_KERNEL(ScatterAdd<T>)                 \
    KRYLITH_KERNEL(Rescale<T>)                    \
    KRYLITH_KERNEL(Extent<T>)                     \
    KRYLITH_KERNEL(ScaleByPowerOfTwo<T>)          \
    KRYLITH_KERNEL(Normalise<T, Narrow<T>>)       \
    KRYLITH_KERNEL(Convert<Narrow<T>, T>)         \
    KRYLITH_KERNEL(Convert<Narrow<T>, Narrow<T>>) \
    KRYLITH_KERNEL(FillWithNoise<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

KRYLITH_KERNEL(AddUp)

}  // namespace krylith
