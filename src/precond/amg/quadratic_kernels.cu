#include "device/cuda/launch.cuh"
#include "precond/amg/quadratic_kernels.hpp"

namespace krylith {

KRYLITH_ROW_KERNEL(amg::CollectNeighbours)
KRYLITH_ROW_KERNEL(amg::FindCovers)
KRYLITH_KERNEL(amg::MarkFreeUnknowns)

#define INSTANTIATE_WIDE(T)                         \
    KRYLITH_KERNEL(amg::KeepVertices<T>)            \
    KRYLITH_KERNEL(EmitRows<T, amg::LinearRows<T>>) \
    KRYLITH_KERNEL(amg::TakeVertexValues<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
