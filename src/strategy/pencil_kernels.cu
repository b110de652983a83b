#include "device/cuda/launch.cuh"
#include "strategy/pencil_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(pencil::CopyParts)

#define INSTANTIATE(T)                          \
    KRYLITH_KERNEL(pencil::MarkBoundaryRows<T>) \
    KRYLITH_KERNEL(pencil::SurveyMass<T>)       \
    KRYLITH_KERNEL(pencil::AddMultiple<T>)      \
    KRYLITH_ROW_KERNEL(EmitRows<T, pencil::UnitRows<T>>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
