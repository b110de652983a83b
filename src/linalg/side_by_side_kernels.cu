#include "device/cuda/sliced_product.cuh"
#include "linalg/product_kernels.hpp"

namespace krylith {

KRYLITH_PRODUCT_KERNEL(double, ForEachVector<StoreAndPair<double>>)
KRYLITH_PRODUCT_KERNEL(float, ForEachVector<StoreAndPair<float>>)

}  // namespace krylith
