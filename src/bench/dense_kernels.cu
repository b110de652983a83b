#include "bench/dense_kernels.hpp"
#include "device/cuda/launch_entries.cuh"

namespace krylith {

KRYLITH_ENTRY_KERNEL(bench::NoiseEntries)
KRYLITH_ENTRY_KERNEL(bench::ScaledHartley)

}  // namespace krylith
