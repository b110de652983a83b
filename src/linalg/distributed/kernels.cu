#include "device/cuda/launch.cuh"
#include "linalg/distributed/kernels.hpp"
#include "linalg/numbering_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(distributed::PackWords)
KRYLITH_KERNEL(distributed::CountFrom)
KRYLITH_KERNEL(distributed::LookUpColumns)
KRYLITH_KERNEL(NumberMembers<LocalIndex>)
KRYLITH_KERNEL(distributed::ScaleEntries<ComplexDouble, double>)

#define INSTANTIATE(T)                                         \
    KRYLITH_KERNEL(distributed::FindDiagonal<T>)               \
    KRYLITH_KERNEL(distributed::ScaleEntries<T, T>)            \
    KRYLITH_KERNEL(EmitRows<T, distributed::JoinPieces<T>>)    \
    KRYLITH_KERNEL(EmitRows<T, distributed::TwoIdentities<T>>) \
    KRYLITH_ROW_KERNEL(EmitRows<T, distributed::BlockRows<T>>) \
    KRYLITH_ROW_KERNEL(EmitRows<T, distributed::StackRows<T>>) \
    KRYLITH_ROW_KERNEL(EmitRows<T, distributed::ThinRows<T>>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
