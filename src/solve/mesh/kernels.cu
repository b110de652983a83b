#include "device/cuda/launch.cuh"
#include "linalg/vector_kernels.hpp"
#include "solve/mesh/kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(Gather<mesh::Point>)
KRYLITH_KERNEL(Gather<mesh::Edge>)
KRYLITH_KERNEL(mesh::LookUpItems<mesh::Point>)
KRYLITH_KERNEL(mesh::LookUpItems<mesh::Edge>)
KRYLITH_KERNEL(mesh::ReadPoints)
KRYLITH_KERNEL(mesh::SumOffsets)
KRYLITH_KERNEL(mesh::CopyAxis)
KRYLITH_KERNEL(mesh::MeasureEdges)
KRYLITH_KERNEL(mesh::ReadEdges)
KRYLITH_KERNEL(mesh::CountEnds)
KRYLITH_KERNEL(mesh::TallyUses)
KRYLITH_KERNEL(mesh::PlaceBids)
KRYLITH_KERNEL(mesh::MarkWon)
KRYLITH_KERNEL(mesh::NumberWon)
KRYLITH_KERNEL(mesh::RaiseOwn)
KRYLITH_KERNEL(mesh::RenumberEnds)

#define INSTANTIATE(T)                                                     \
    KRYLITH_KERNEL(mesh::LabelUnknowns<T>)                                 \
    KRYLITH_KERNEL(mesh::ReadLabels<T>)                                    \
    KRYLITH_KERNEL(mesh::SampleCouplings<T, mesh::Point, mesh::Distances>) \
    KRYLITH_KERNEL(mesh::SampleCouplings<T, mesh::Edge, mesh::Meetings>)   \
    KRYLITH_KERNEL(mesh::ListEnds<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
