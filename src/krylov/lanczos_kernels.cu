#include "device/cuda/launch.cuh"
#include "krylov/lanczos_kernels.hpp"

namespace krylith {

#define INSTANTIATE(S)                     \
    KRYLITH_KERNEL(MeasureLanczosStep<S>)  \
    KRYLITH_KERNEL(NextLanczosResidual<S>) \
    KRYLITH_KERNEL(RandomSigns<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
