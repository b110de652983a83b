#include "device/cuda/launch.cuh"
#include "precond/classical/approximate_inverse_kernels.hpp"
#include "precond/classical/interpolation_kernels.hpp"
#include "precond/classical/recognise_kernels.hpp"
#include "precond/classical/splitting_kernels.hpp"
#include "precond/classical/units_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(classical::LargestUnit)
KRYLITH_KERNEL(classical::UndoScaling)
KRYLITH_KERNEL(classical::DrawPriorities)
KRYLITH_KERNEL(classical::Decide)
KRYLITH_KERNEL(classical::MarkCoarse)
KRYLITH_KERNEL(classical::ClearRows)
KRYLITH_ROW_KERNEL(EmitRows<double, classical::DirectRows>)

#define INSTANTIATE(T)                                             \
    KRYLITH_KERNEL(classical::SampleRows<T>)                       \
    KRYLITH_KERNEL(classical::LabelComponents<T>)                  \
    KRYLITH_KERNEL(classical::InheritLabels<T>)                    \
    KRYLITH_ROW_KERNEL(classical::WeighRowSums<T>)                 \
    KRYLITH_ROW_KERNEL(classical::MeasureRows<T>)                  \
    KRYLITH_ROW_KERNEL(classical::CountDependants<T>)              \
    KRYLITH_ROW_KERNEL(EmitRows<double, classical::StrongRows<T>>) \
    KRYLITH_ROW_KERNEL(EmitRows<T, classical::TruncatedRows<T>>)   \
    KRYLITH_ROW_KERNEL(EmitRows<T, classical::RisingRows<T>>)      \
    KRYLITH_ROW_KERNEL(EmitRows<T, classical::InversePattern<T>>)  \
    KRYLITH_KERNEL(classical::FormNormalEquations<T>)              \
    KRYLITH_ROW_KERNEL(classical::SolveNormalEquations<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
