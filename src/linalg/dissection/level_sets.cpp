// Separators from distances. On a regular mesh their level sets follow the planes that hold the fewest vertices, which
// coarsening blurs.

#include <algorithm>
#include <limits>

#include "linalg/dissection/cuts.hpp"
#include "linalg/dissection/level_sets_kernels.hpp"
#include "linalg/dissection/search.hpp"

namespace krylith::dissection {

Landmarks place_landmarks(Device& device, const GraphView& graph, const Parts& parts, int farthest) {
    Landmarks landmarks{filled(device, Index{graph.count} * landmark_count, static_cast<std::uint16_t>(farthest))};
    std::uint16_t* distances = landmarks.distances.data();
    for (int round = 0; round < landmark_rounds; ++round) {
        const auto bids = Buffer<double>::zeros(device, Index{parts.count} * landmarks_in_round);
        auto sources = Buffer<std::uint32_t>::zeros(device, graph.count);
        device.run(runs_of(graph.count) * landmarks_in_round,
                   BidForLandmarks{parts, graph.count, distances, round, bids.data()});
        device.run(bids.size(), MarkLandmarks{bids.data(), sources.data()});
        if (round > 0) device.run(graph.count, MarkFarthest{parts, distances, round, bids.data(), sources.data()});
        search(device, graph, parts, std::move(sources), farthest,
               {distances + Index{round} * landmarks_in_round, landmark_count, 1});
    }
    return landmarks;
}

void cut_at_level_sets(Device& device, const GraphView& graph, const Parts& parts, const Landmarks& landmarks,
                       int tries, Cuts& cuts) {
    const Index pairs = Index{parts.count} * field_count;
    const int bins = std::clamp(graph.count / parts.count / 8, 16, 256);
    const auto bounds = filled(device, 2 * pairs, std::numeric_limits<LocalIndex>::max());
    const auto weights = Buffer<LocalIndex>::zeros(device, 2 * pairs * bins);
    const LevelSets sets{landmarks.distances.data(), bounds.data(), weights.data(), bins};
    device.run(runs_of(graph.count) * field_count, BoundFields{parts, graph.count, sets});
    device.run(runs_of(graph.count) * field_count, WeighLevelSets{graph, parts, sets});

    const Buffer<LevelSet> best(device, pairs);
    const Buffer<LevelSet> chosen(device, Index{tries} * parts.count);
    device.run(pairs, ChooseLevels{parts, sets, best.data()});
    device.run(parts.count, ChooseFields{parts.count, best.data(), tries, chosen.data(), cuts.costs.data()});
    device.run(Index{tries} * graph.count,
               CutAtLevels{parts, graph.count, sets.distances, chosen.data(), cuts.sides.data()});
}

}  // namespace krylith::dissection
