#include "device/cuda/launch.cuh"
#include "strategy/block_inverse_kernels.hpp"

namespace krylith {

#define INSTANTIATE(S) KRYLITH_KERNEL(block_inverse::Enter<S>) KRYLITH_KERNEL(block_inverse::Leave<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

#define INSTANTIATE_WIDE(T)                         \
    KRYLITH_KERNEL(block_inverse::DivideBySizes<T>) \
    KRYLITH_KERNEL(block_inverse::SettlePenalties<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
