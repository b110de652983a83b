#include "device/cuda/launch_lean.cuh"
#include "precond/maxwell/curl_recipes_kernels.hpp"
#include "precond/maxwell/gradient_kernels.hpp"
#include "precond/maxwell/real_form_kernels.hpp"
#include "precond/maxwell/recognise_kernels.hpp"
#include "precond/maxwell/recovery_kernels.hpp"
#include "precond/maxwell/star_blocks_kernels.hpp"
#include "precond/maxwell/stars_kernels.hpp"
#include "precond/maxwell/zone_kernels.hpp"

namespace krylith {

#define INSTANTIATE(T)                             \
    KRYLITH_KERNEL(maxwell::SumPhases<T>)          \
    KRYLITH_ROW_KERNEL(maxwell::AddParts<T>)       \
    KRYLITH_KERNEL(maxwell::SplitParts<T>)         \
    KRYLITH_KERNEL(maxwell::JoinParts<T>)          \
    KRYLITH_KERNEL(maxwell::CountMalformedRows<T>) \
    KRYLITH_KERNEL(EmitRows<double, maxwell::GivenRows<T>>)
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
KRYLITH_KERNEL(maxwell::CountNegative)
KRYLITH_KERNEL(maxwell::SymmetrisingFactors)

KRYLITH_KERNEL(maxwell::UnitScales)
KRYLITH_ROW_KERNEL(maxwell::LocaliseZone)
KRYLITH_KERNEL(maxwell::Searches<maxwell::SearchBothEnds>)
KRYLITH_KERNEL(maxwell::CountEdges)

KRYLITH_KERNEL(maxwell::MarkSeeds)
KRYLITH_LEAN_KERNEL(4, maxwell::Searches<maxwell::SearchFromSeed>)
KRYLITH_KERNEL(maxwell::CountFound)
KRYLITH_KERNEL(maxwell::SumKnowledge)
KRYLITH_KERNEL(maxwell::MarkCandidates)
KRYLITH_KERNEL(maxwell::GatherQualities)
KRYLITH_KERNEL(EmitRows<double, maxwell::CandidateRows>)
KRYLITH_KERNEL(maxwell::SetToOne)
KRYLITH_KERNEL(maxwell::DropBeaten)
KRYLITH_KERNEL(maxwell::ChooseHolders)

KRYLITH_KERNEL(EmitRows<double, maxwell::LinkRows>)
KRYLITH_KERNEL(maxwell::StartFactors)
KRYLITH_KERNEL(maxwell::SpreadFactors)
KRYLITH_KERNEL(maxwell::CountChanges)
KRYLITH_KERNEL(maxwell::SmoothFactors)
KRYLITH_KERNEL(maxwell::CountEvenStars)
KRYLITH_KERNEL(EmitRows<double, maxwell::HolderRows>)
KRYLITH_KERNEL(maxwell::BalanceEdges)

KRYLITH_KERNEL(EmitRows<double, maxwell::FreeRows>)
KRYLITH_KERNEL(maxwell::FindFirstEnds)
KRYLITH_KERNEL(maxwell::MarkFirstEnds)
KRYLITH_KERNEL(maxwell::NameByFirstEnd)
KRYLITH_KERNEL(maxwell::MarkOpenEdges)
KRYLITH_KERNEL(EmitRows<double, maxwell::ClosedRows>)
KRYLITH_KERNEL(maxwell::FindEnds)
KRYLITH_ROW_KERNEL(maxwell::MultiplyAtEnds)
KRYLITH_KERNEL(maxwell::SumEnergies)
KRYLITH_KERNEL(maxwell::CountCurlFree)
KRYLITH_KERNEL(maxwell::MarkUncovered)
KRYLITH_KERNEL(maxwell::DivideByDiagonal)
KRYLITH_KERNEL(maxwell::RandomOverDiagonal)
KRYLITH_KERNEL(maxwell::ChebyshevTerm)
KRYLITH_KERNEL(maxwell::SquareOverDiagonal)
KRYLITH_KERNEL(maxwell::MarkNotNull)
KRYLITH_KERNEL(EmitRows<double, maxwell::RenamedRows>)

KRYLITH_KERNEL(maxwell::SizeStarBlocks)
KRYLITH_KERNEL(maxwell::InvertStarBlocks)
KRYLITH_ROW_KERNEL(EmitRows<double, maxwell::StarInverseRows>)

KRYLITH_KERNEL(EmitRows<double, maxwell::CoarseGradientRows>)
KRYLITH_KERNEL(maxwell::NumberAggregates)
KRYLITH_KERNEL(EmitRows<double, maxwell::CoarseEndRows>)
KRYLITH_KERNEL(maxwell::NumberCoarseEdges)
KRYLITH_KERNEL(EmitRows<double, maxwell::TentativeEdgeRows>)
KRYLITH_ROW_KERNEL(EmitRows<double, maxwell::JacobiRows>)
KRYLITH_KERNEL(maxwell::GatherPoints)
KRYLITH_KERNEL(EmitRows<double, maxwell::NodalFieldRows>)
KRYLITH_ROW_KERNEL(EmitRows<double, maxwell::SameComponentRows>)

}  // namespace krylith
