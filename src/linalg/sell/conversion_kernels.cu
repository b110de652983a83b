#include "device/cuda/launch_lean.cuh"
#include "linalg/sell/band_kernels.hpp"
#include "linalg/sell/slice_fill_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(SampleDiagonals)
KRYLITH_KERNEL(FindMisfits)
KRYLITH_KERNEL(Asymmetry<double>)
KRYLITH_KERNEL(Asymmetry<float>)
KRYLITH_KERNEL(PlanBand)
KRYLITH_LEAN_KERNEL(4, PlanSlices)
KRYLITH_KERNEL(SumUpSlices)
KRYLITH_KERNEL(PlaceSlices)
KRYLITH_KERNEL(WriteDiagonals)
KRYLITH_KERNEL(FillColumns)

#define INSTANTIATE_WIDE(T) \
    KRYLITH_ROW_KERNEL(RefillValues<T>) KRYLITH_KERNEL(BandDiagonal<T>) KRYLITH_KERNEL(ScaleRowsAndColumns<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

#define INSTANTIATE(S) KRYLITH_KERNEL(FillValues<S>) KRYLITH_KERNEL(ScaleColumns<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
