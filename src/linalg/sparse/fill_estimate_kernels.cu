#include "device/cuda/launch.cuh"
#include "linalg/sparse/fill_estimate_kernels.hpp"

namespace krylith {

#define INSTANTIATE(T) KRYLITH_KERNEL(fill_in::ListNeighbours<T>) KRYLITH_KERNEL(fill_in::SampleRows<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

KRYLITH_KERNEL(fill_in::CountCoupled)
KRYLITH_KERNEL(fill_in::CountCutEdges)
KRYLITH_KERNEL(fill_in::AddCounts)
KRYLITH_KERNEL(fill_in::TieCutEdges)
KRYLITH_KERNEL(fill_in::FindHeaviest)
KRYLITH_KERNEL(fill_in::MeasureBoundaries)

}  // namespace krylith
