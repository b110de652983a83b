#include "device/cuda/launch.cuh"
#include "krylov/bicgstab_kernels.hpp"
#include "krylov/cg_kernels.hpp"
#include "krylov/gmres_kernels.hpp"
#include "krylov/nesting_kernels.hpp"
#include "krylov/pipelined_cg_kernels.hpp"

namespace krylith {

#define INSTANTIATE_CG(S, C)                                       \
    KRYLITH_BATCHED_KERNEL(InGroups<S, cg::UpdateResidual<S, C>>)  \
    KRYLITH_BATCHED_KERNEL(InGroups<S, cg::UpdateDirection<S, C>>) \
    KRYLITH_BATCHED_KERNEL(InGroups<S, cg::NextDirection<S, C>>)   \
    KRYLITH_BATCHED_KERNEL(cg::TakeOwedSteps<S, C>)                \
    KRYLITH_KERNEL(cg::AdoptResidual<S, C>)

INSTANTIATE_CG(ComplexDouble, ComplexDouble)
INSTANTIATE_CG(ComplexFloat, ComplexDouble)

#define INSTANTIATE(S)        \
    INSTANTIATE_CG(S, double) \
    KRYLITH_KERNEL(gmres::AddCorrection<S>)
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

#define INSTANTIATE_WIDE(T)                              \
    KRYLITH_KERNEL(cg::TakeChange<Narrow<T>>)            \
    KRYLITH_KERNEL(cg::Varies<T>)                        \
    KRYLITH_KERNEL(pipelined_cg::UpdateVectors<T>)       \
    KRYLITH_KERNEL(pipelined_cg::AdoptResidual<T>)       \
    KRYLITH_BATCHED_KERNEL(bicgstab::HalfStep<T>)        \
    KRYLITH_BATCHED_KERNEL(bicgstab::FullStep<T>)        \
    KRYLITH_BATCHED_KERNEL(bicgstab::UpdateDirection<T>) \
    KRYLITH_KERNEL(bicgstab::Conclude<T>)                \
    KRYLITH_KERNEL(gmres::OpenCycle<T>)                  \
    KRYLITH_KERNEL(gmres::TakeColumns<T>)                \
    KRYLITH_KERNEL(gmres::FindWeights<T>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE_WIDE)

KRYLITH_KERNEL(cg::ForeseeEnd<double>)
KRYLITH_KERNEL(cg::ForeseeEnd<ComplexDouble>)
KRYLITH_KERNEL(cg::Conclude<double>)
KRYLITH_KERNEL(cg::Conclude<ComplexDouble>)
KRYLITH_KERNEL(pipelined_cg::Conclude)
KRYLITH_KERNEL(nesting::Hold)
KRYLITH_KERNEL(nesting::Release)
KRYLITH_KERNEL(nesting::Aim)

}  // namespace krylith
