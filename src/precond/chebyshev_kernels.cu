#include "device/cuda/launch.cuh"
#include "precond/chebyshev_kernels.hpp"

namespace krylith {

#define INSTANTIATE(S)                         \
    KRYLITH_KERNEL(chebyshev::Seed<S>)         \
    KRYLITH_KERNEL(chebyshev::WeightedNorm<S>) \
    KRYLITH_KERNEL(chebyshev::Combine<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
