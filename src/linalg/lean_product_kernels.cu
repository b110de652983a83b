#include "device/cuda/lean_kernels.cuh"
#include "linalg/product_kernels.hpp"

namespace krylith {

KRYLITH_LEAN_KERNEL(float, StoreProduct<float>)
KRYLITH_LEAN_KERNEL(float, StoreAndPair<float>)
KRYLITH_LEAN_KERNEL(float, StoreAndDot<float>)
KRYLITH_LEAN_KERNEL(float, StoreRecurrence<float>)
KRYLITH_LEAN_KERNEL(float, StoreResidual<float>)

}  // namespace krylith
