#include "device/cuda/launch.cuh"
#include "eigen/pair_check_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(pair_check::SizesOfFactors)
KRYLITH_KERNEL(pair_check::SumLogRatios)
KRYLITH_KERNEL(pair_check::FillEmptyRows)

#define INSTANTIATE(T)                               \
    KRYLITH_KERNEL(pair_check::FactorsOfDiagonal<T>) \
    KRYLITH_KERNEL(pair_check::BalanceRows<T>)       \
    KRYLITH_KERNEL(pair_check::ScaleByRoots<T>)      \
    KRYLITH_KERNEL(pair_check::Residual<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
