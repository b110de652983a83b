#include "device/cuda/launch.cuh"
#include "linalg/dissection/choice_kernels.hpp"
#include "linalg/dissection/components_kernels.hpp"
#include "linalg/dissection/compression_kernels.hpp"
#include "linalg/dissection/dissection_kernels.hpp"
#include "linalg/dissection/graph_kernels.hpp"
#include "linalg/dissection/leaves_kernels.hpp"
#include "linalg/dissection/level_sets_kernels.hpp"
#include "linalg/dissection/multilevel_kernels.hpp"
#include "linalg/dissection/refinement_kernels.hpp"
#include "linalg/dissection/search_kernels.hpp"

namespace krylith {

KRYLITH_KERNEL(dissection::Fill<float>)
KRYLITH_KERNEL(dissection::Fill<LocalIndex>)
KRYLITH_KERNEL(dissection::Fill<std::int8_t>)
KRYLITH_KERNEL(dissection::Fill<std::uint16_t>)
KRYLITH_KERNEL(dissection::WeighSides)
KRYLITH_KERNEL(dissection::WeighBorders)
KRYLITH_KERNEL(dissection::ChooseTries)
KRYLITH_KERNEL(dissection::KeepTries)
KRYLITH_KERNEL(dissection::StartForest)
KRYLITH_KERNEL(dissection::FindRoots)
KRYLITH_KERNEL(dissection::UniteTrees)
KRYLITH_KERNEL(dissection::MeasureComponents)
KRYLITH_KERNEL(dissection::HashAsymmetry)
KRYLITH_KERNEL(dissection::MirrorEntries)
KRYLITH_KERNEL(dissection::CountIsolated)
KRYLITH_KERNEL(dissection::CountLongRows)
KRYLITH_KERNEL(dissection::SketchRows)
KRYLITH_KERNEL(dissection::FindAlike)
KRYLITH_KERNEL(dissection::MarkLeadingRows)
KRYLITH_KERNEL(dissection::NumberRows)
KRYLITH_KERNEL(dissection::StartParts)
KRYLITH_KERNEL(dissection::AdoptComponents)
KRYLITH_KERNEL(dissection::KeyRows)
KRYLITH_KERNEL(dissection::ListRows)
KRYLITH_KERNEL(dissection::MeasureGroups)
KRYLITH_KERNEL(dissection::JoinGroups)
KRYLITH_KERNEL(dissection::PackTables)
KRYLITH_KERNEL(dissection::UnpackEdges)
KRYLITH_KERNEL(dissection::KeyByLeaf)
KRYLITH_KERNEL(dissection::PlaceByLeaf)
KRYLITH_KERNEL(dissection::FillLeafRows)
KRYLITH_KERNEL(dissection::EliminateLeaves)
KRYLITH_KERNEL(dissection::BidForLandmarks)
KRYLITH_KERNEL(dissection::MarkLandmarks)
KRYLITH_KERNEL(dissection::MarkFarthest)
KRYLITH_KERNEL(dissection::BoundFields)
KRYLITH_KERNEL(dissection::WeighLevelSets)
KRYLITH_KERNEL(dissection::ChooseLevels)
KRYLITH_KERNEL(dissection::ChooseFields)
KRYLITH_KERNEL(dissection::CutAtLevels)
KRYLITH_KERNEL(dissection::CountVertices)
KRYLITH_KERNEL(dissection::ChooseNeighbours)
KRYLITH_KERNEL(dissection::MatchChoices)
KRYLITH_KERNEL(dissection::MarkLeaders)
KRYLITH_KERNEL(dissection::NumberGroups)
KRYLITH_KERNEL(dissection::KeyByPart)
KRYLITH_KERNEL(dissection::PlaceByPart)
KRYLITH_KERNEL(dissection::BisectCoarsest)
KRYLITH_KERNEL(dissection::RankBisections)
KRYLITH_KERNEL(dissection::LeanAsBisected)
KRYLITH_KERNEL(dissection::InheritLeanings)
KRYLITH_KERNEL(dissection::WeighLeanings)
KRYLITH_KERNEL(dissection::SmoothLeanings)
KRYLITH_KERNEL(dissection::CutBetweenLeanings)
KRYLITH_KERNEL(dissection::MarkSeparators)
KRYLITH_KERNEL(dissection::StartPotentials)
KRYLITH_KERNEL(dissection::ListBand)
KRYLITH_KERNEL(dissection::ShareWeights)
KRYLITH_KERNEL(dissection::AdjustPrices)
KRYLITH_KERNEL(dissection::FindReach)
KRYLITH_KERNEL(dissection::WeighHeights)
KRYLITH_KERNEL(dissection::ChooseThresholds)
KRYLITH_KERNEL(dissection::CutAtThresholds)
KRYLITH_KERNEL(dissection::SpreadSearches)

}  // namespace krylith
