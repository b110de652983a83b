#include "device/cuda/launch.cuh"
#include "linalg/dense/operator_kernels.hpp"

namespace krylith {

#define INSTANTIATE(T)                      \
    KRYLITH_KERNEL(LargestEntry<T>)         \
    KRYLITH_KERNEL(LargestEntry<Narrow<T>>) \
    KRYLITH_KERNEL(RowMaxima<T>)            \
    KRYLITH_KERNEL(ColumnMaxima<T>)         \
    KRYLITH_KERNEL(CollectDiagonal<T>)      \
    KRYLITH_KERNEL(Weigh<T, T>)             \
    KRYLITH_KERNEL(Weigh<T, Narrow<T>>)     \
    KRYLITH_KERNEL(Weigh<Narrow<T>, T>)     \
    KRYLITH_KERNEL(Weigh<Narrow<T>, Narrow<T>>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith
