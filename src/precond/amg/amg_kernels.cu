#include "device/cuda/sliced_product.cuh"
#include "precond/amg/coarsening_kernels.hpp"
#include "precond/amg/cycle_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(amg::LookAround)
KRYLITH_KERNEL(amg::Contest)
KRYLITH_KERNEL(amg::MarkRoots)
KRYLITH_KERNEL(amg::FoundAggregates)
KRYLITH_KERNEL(amg::JoinNeighbours)
KRYLITH_KERNEL(amg::ColumnsToNodes)
KRYLITH_KERNEL(amg::CompareWithNextRow)

#define INSTANTIATE_WIDE(T)                          \
    KRYLITH_ROW_KERNEL(amg::FindNeighbours<T>)       \
    KRYLITH_ROW_KERNEL(amg::RelativeMagnitudes<T>)   \
    KRYLITH_ROW_KERNEL(amg::SweepWeights<T>)         \
    KRYLITH_ROW_KERNEL(amg::ProlongatorSmoother<T>)  \
    KRYLITH_KERNEL(amg::TentativeRows<T>)            \
    KRYLITH_KERNEL(amg::OrthonormaliseAggregates<T>) \
    KRYLITH_ROW_KERNEL(amg::NoiseFloor<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

#define INSTANTIATE(S)                 \
    KRYLITH_KERNEL(amg::FirstSweep<S>) \
    KRYLITH_PRODUCT_KERNEL(S, amg::Relax<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
