#include "device/cuda/launch.cuh"
#include "precond/solid/embedding_kernels.hpp"
#include "precond/solid/uneven_nodes_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(solid::NumberRows)
KRYLITH_KERNEL(solid::InvertScaling)
KRYLITH_KERNEL(solid::FindLargestNumber)
KRYLITH_KERNEL(EmitRows<double, solid::NumberedRows>)
KRYLITH_KERNEL(solid::MarkFilledRows)
KRYLITH_KERNEL(solid::TakeByColumn<LocalIndex>)
KRYLITH_KERNEL(solid::ApplyOrder)
KRYLITH_KERNEL(solid::ReadMeshUnknowns)
KRYLITH_KERNEL(solid::CountFixed)
KRYLITH_KERNEL(solid::CompareComponents)
KRYLITH_KERNEL(EmitRows<double, solid::AdjacentNumbers>)
KRYLITH_ROW_KERNEL(solid::MeasureLikeness)
KRYLITH_KERNEL(solid::FindFirstRows)
KRYLITH_KERNEL(solid::CountThirdRows)
KRYLITH_KERNEL(solid::CountOn)
KRYLITH_KERNEL(solid::MembersFromRuns)
KRYLITH_ROW_KERNEL(solid::SignRows)
KRYLITH_ROW_KERNEL(solid::MembersFromTwins)
KRYLITH_KERNEL(solid::MeasureNodes)
KRYLITH_KERNEL(solid::ChooseComponents)
KRYLITH_KERNEL(solid::CountStrays)
KRYLITH_KERNEL(EmitRows<double, solid::RowsToNodes>)
KRYLITH_KERNEL(solid::FindLeaders)

#define INSTANTIATE_WIDE(T)                              \
    KRYLITH_KERNEL(solid::TryOrders<solid::CsrRows<T>>)  \
    KRYLITH_KERNEL(solid::TryOrders<solid::SellRows<T>>) \
    KRYLITH_KERNEL(solid::WeighSigns<T>)                 \
    KRYLITH_KERNEL(solid::TryUnknowns<T>)                \
    KRYLITH_KERNEL(solid::CompareWithNeighbours<T>)      \
    KRYLITH_KERNEL(solid::CompareWithNextRows<T>)        \
    KRYLITH_KERNEL(solid::TakeByColumn<T>)               \
    KRYLITH_KERNEL(solid::MeasureForces<T>)              \
    KRYLITH_KERNEL(EmitRows<T, solid::EmbeddingRows<T>>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
