#include "device/cuda/launch.cuh"
#include "strategy/transform_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(transform::Equilibrate)

#define INSTANTIATE(T)                        \
    KRYLITH_KERNEL(transform::WeighByMass<T>) \
    KRYLITH_KERNEL(transform::UnitColumns<T>) \
    KRYLITH_KERNEL(EmitRows<T, transform::DenseRows<T>>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
