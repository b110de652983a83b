#include "device/cuda/launch.cuh"
#include "precond/ilu/kernels.hpp"

namespace krylith {

#define INSTANTIATE_SWEEP(Row)          \
    KRYLITH_KERNEL(ilu::WideLevel<Row>) \
    KRYLITH_KERNEL(ilu::NarrowLevels<Row>)

#define INSTANTIATE(S)                   \
    KRYLITH_KERNEL(ilu::SplitFactors<S>) \
    INSTANTIATE_SWEEP(ilu::Forward<S>)   \
    INSTANTIATE_SWEEP(ilu::Backward<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

#define INSTANTIATE_WIDE(T)           \
    KRYLITH_KERNEL(ilu::FillBlock<T>) \
    KRYLITH_KERNEL(ilu::SumSigns<T>)  \
    INSTANTIATE_SWEEP(ilu::Eliminate<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

KRYLITH_KERNEL(ilu::FindPlaces)
KRYLITH_KERNEL(ilu::ListEntries)
KRYLITH_KERNEL(ilu::CountTrue)
KRYLITH_KERNEL(ilu::CountTriangles)

}  // namespace krylith
