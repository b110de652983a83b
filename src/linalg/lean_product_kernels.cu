#include "device/cuda/lean_kernels.cuh"
#include "linalg/product_kernels.hpp"

namespace krylith {

KRYLITH_LEAN_PRODUCT(float, StoreProduct<float>)
KRYLITH_LEAN_PRODUCT(float, StoreAndPair<float>)
KRYLITH_LEAN_PRODUCT(float, StoreAndDot<float>)
KRYLITH_LEAN_PRODUCT(float, StoreRecurrence<float>)
KRYLITH_LEAN_PRODUCT(float, StoreResidual<float>)

}  // namespace krylith
