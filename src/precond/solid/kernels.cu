#include "device/cuda/launch.cuh"
#include "precond/solid/motions_kernels.hpp"
#include "precond/solid/prolongator_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(solid::NumberNodes)
KRYLITH_ROW_KERNEL(EmitRows<double, solid::NodeRows>)
KRYLITH_KERNEL(solid::NoteRows)
KRYLITH_KERNEL(solid::MarkStrong)
KRYLITH_KERNEL(EmitRows<double, solid::MemberRows>)
KRYLITH_KERNEL(EmitRows<double, solid::ReachedAggregates>)
KRYLITH_KERNEL(EmitRows<double, solid::KeptBlocks>)
KRYLITH_KERNEL(solid::FindLongestRow)
KRYLITH_KERNEL(solid::ScaleOffsets)
KRYLITH_KERNEL(solid::ExpandOffsets)
KRYLITH_KERNEL(solid::NumberEntries)
KRYLITH_KERNEL(solid::MarkRightRows)
KRYLITH_KERNEL(solid::DropSmallBlocks)
KRYLITH_KERNEL(solid::SizeSlices)
KRYLITH_KERNEL(solid::MultiplyPlaces)
KRYLITH_KERNEL(solid::WeighPlaces)
KRYLITH_KERNEL(solid::MeasureSpacing)
KRYLITH_KERNEL(solid::EvenSpacing)
KRYLITH_KERNEL(solid::ReadPlaces)
KRYLITH_KERNEL(solid::ProjectPencil)
KRYLITH_KERNEL(solid::CombineIterates)
KRYLITH_KERNEL(solid::DivideUnits)
KRYLITH_KERNEL(solid::GatherPlaces)

#define INSTANTIATE_WIDE(T)                      \
    KRYLITH_KERNEL(solid::GatherBlocks<T>)       \
    KRYLITH_KERNEL(solid::InvertBlocks<T>)       \
    KRYLITH_KERNEL(solid::ScaleNodes<T>)         \
    KRYLITH_KERNEL(solid::MeasureBlocks<T>)      \
    KRYLITH_KERNEL(solid::SumGram<T>)            \
    KRYLITH_KERNEL(solid::FactorGram<T>)         \
    KRYLITH_KERNEL(solid::TentativeBlocks<T>)    \
    KRYLITH_KERNEL(solid::MeasureProlongator<T>) \
    KRYLITH_KERNEL(solid::MakeUpForDropped<T>)   \
    KRYLITH_KERNEL(solid::TransposeBlocks<T>)    \
    KRYLITH_KERNEL(solid::CopyKeptBlocks<T>)     \
    KRYLITH_KERNEL(solid::ExpandPattern<T>)      \
    KRYLITH_KERNEL(solid::ReadUnits<T>)          \
    KRYLITH_KERNEL(solid::FormPencil<T>)         \
    KRYLITH_KERNEL(solid::FindUnits<T>)          \
    KRYLITH_KERNEL(solid::FillTranslations<T>)   \
    KRYLITH_KERNEL(solid::TryMotion<T>)          \
    KRYLITH_KERNEL(solid::SumPlaces<T>)          \
    KRYLITH_KERNEL(solid::AddRotations<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

}  // namespace krylith
