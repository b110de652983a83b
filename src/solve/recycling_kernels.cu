#include "device/cuda/launch.cuh"
#include "solve/recycling_kernels.hpp"

namespace krylith {

#define INSTANTIATE(T)            \
    KRYLITH_KERNEL(SketchRuns<T>) \
    KRYLITH_KERNEL(AddCombination<T>) KRYLITH_KERNEL(ChangeUnits<T>) KRYLITH_KERNEL(OverSizes<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
