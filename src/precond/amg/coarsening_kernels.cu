#include "device/cuda/launch.cuh"
#include "linalg/csr/block_size_kernels.hpp"
#include "precond/amg/coarsening_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(amg::LookAround)
KRYLITH_KERNEL(amg::Contest)
KRYLITH_KERNEL(amg::MarkRoots)
KRYLITH_KERNEL(amg::FoundAggregates)
KRYLITH_KERNEL(amg::JoinNeighbours)
KRYLITH_KERNEL(amg::ColumnsToNodes)
KRYLITH_KERNEL(amg::PackTentativeColumns)

#define INSTANTIATE_WIDE(T)                             \
    KRYLITH_KERNEL(amg::FindNeighbours<T>)              \
    KRYLITH_ROW_KERNEL(amg::RelativeMagnitudes<T>)      \
    KRYLITH_ROW_KERNEL(amg::SweepWeights<T>)            \
    KRYLITH_KERNEL(amg::StoredSweepWeights<T>)          \
    KRYLITH_KERNEL(CompareWithNextRow<StoredMatrix<T>>) \
    KRYLITH_KERNEL(amg::ProlongatorSmoother<T>)         \
    KRYLITH_KERNEL(amg::InvertDiagonal<T>)              \
    KRYLITH_KERNEL(amg::TentativeRows<T>)               \
    KRYLITH_KERNEL(amg::PackTentativeValues<T>)         \
    KRYLITH_KERNEL(amg::TakeTentativeValues<T>)         \
    KRYLITH_KERNEL(amg::OrthonormaliseAggregates<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
