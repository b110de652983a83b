#include "device/cuda/lean_kernels.cuh"
#include "precond/amg/cycle_kernels.hpp"

namespace krylith {

#define INSTANTIATE(S) KRYLITH_LEAN_PRODUCT(S, amg::Relax<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
