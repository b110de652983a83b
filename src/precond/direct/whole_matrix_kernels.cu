#include "device/cuda/launch.cuh"
#include "precond/direct/whole_matrix_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(GloballyNumber)

#define INSTANTIATE(S)            \
    KRYLITH_KERNEL(Regularise<S>) \
    KRYLITH_KERNEL(ConvertAndConjugate<Wide<S>, S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

#define INSTANTIATE_WIDE(T)                           \
    KRYLITH_KERNEL(ConvertAndConjugate<Narrow<T>, T>) \
    KRYLITH_KERNEL(PadRows<T>)                        \
    KRYLITH_KERNEL(WholeResidual<T>)                  \
    KRYLITH_KERNEL(SquaredSum<T>)                     \
    KRYLITH_KERNEL(LongestRow<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
