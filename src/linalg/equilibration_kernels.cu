#include "device/cuda/launch_lean.cuh"
#include "linalg/equilibration_kernels.hpp"
#include "linalg/scaling_kernels.hpp"
#include "linalg/sparse/row_norms_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(MergeMaxima)
KRYLITH_KERNEL(Reciprocals)
KRYLITH_KERNEL(equilibration::FindRange)
KRYLITH_KERNEL(equilibration::FillFree)
KRYLITH_KERNEL(equilibration::InvertSizes)

#define INSTANTIATE(T)                                    \
    KRYLITH_LEAN_KERNEL(3, OffDiagonalNorms<T>)           \
    KRYLITH_KERNEL(WeightedNoise<T>)                      \
    KRYLITH_KERNEL(AddProbe<T>)                           \
    KRYLITH_KERNEL(RaiseColumnMaxima<T>)                  \
    KRYLITH_KERNEL(ScaleDiagonal<T>)                      \
    KRYLITH_KERNEL(ScaleEntries<Narrow<T>, T>)            \
    KRYLITH_KERNEL(ScaleProduct<T, Narrow<T>>)            \
    KRYLITH_KERNEL(equilibration::FindExtremes<T>)        \
    KRYLITH_KERNEL(equilibration::CountRows<T>)           \
    KRYLITH_KERNEL(equilibration::MarkRows<T>)            \
    KRYLITH_KERNEL(equilibration::WeighColumns<T>)        \
    KRYLITH_KERNEL(equilibration::InvertFixedDiagonal<T>) \
    KRYLITH_KERNEL(equilibration::ScaleByDiagonal<T>)     \
    KRYLITH_KERNEL(equilibration::ScaleByCoupling<T>)     \
    KRYLITH_KERNEL(equilibration::BalanceRows<T>)         \
    KRYLITH_KERNEL(equilibration::NormaliseRows<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

#define INSTANTIATE_ALL(S) KRYLITH_KERNEL(ScaleEntries<S, S>) KRYLITH_KERNEL(ScaleProduct<S, S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE_ALL)

}  // namespace krylith
