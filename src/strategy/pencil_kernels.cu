#include "device/cuda/launch.cuh"
#include "strategy/boundary_rows_kernels.hpp"
#include "strategy/pencil_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(pencil::CopyParts)

#define INSTANTIATE(T)                           \
    KRYLITH_KERNEL(boundary::WeighByDiagonal<T>) \
    KRYLITH_KERNEL(boundary::Survey<T>)          \
    KRYLITH_KERNEL(boundary::Mark<T>)            \
    KRYLITH_KERNEL(pencil::SurveyMass<T>)        \
    KRYLITH_KERNEL(pencil::AddMultiple<T>)       \
    KRYLITH_ROW_KERNEL(EmitRows<T, pencil::UnitRows<T>>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
