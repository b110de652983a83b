#include "device/cuda/launch.cuh"
#include "precond/helmholtz/kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(helmholtz::InverseRootsOfLengths)
KRYLITH_ROW_KERNEL(EmitRows<double, helmholtz::Neighbourhoods>)
KRYLITH_ROW_KERNEL(EmitRows<double, helmholtz::NearestRows>)

#define INSTANTIATE(T)                                                \
    KRYLITH_KERNEL(helmholtz::MeasureShifts<T>)                       \
    KRYLITH_ROW_KERNEL(helmholtz::UnshiftedWeights<T>)                \
    KRYLITH_ROW_KERNEL(EmitRows<double, helmholtz::SmoothingStep<T>>) \
    KRYLITH_ROW_KERNEL(EmitRows<T, helmholtz::RealRows<T>>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
