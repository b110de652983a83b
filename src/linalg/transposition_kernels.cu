#include "device/cuda/launch.cuh"
#include "device/cuda/launch_entries.cuh"
#include "linalg/transposition_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(Conjugate)

#define INSTANTIATE(T) KRYLITH_ENTRY_KERNEL(TransposeEntries<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
