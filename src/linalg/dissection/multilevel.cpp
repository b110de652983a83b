// Separators by coarsening. They find the narrow places of any graph, also of one whose shortcuts make distances
// useless.

#include <vector>

#include "linalg/dissection/cuts.hpp"
#include "linalg/dissection/multilevel_kernels.hpp"

namespace krylith::dissection {
namespace {

struct CoarseLevel {
    Buffer<LocalIndex> groups;  ///< of the finer level's vertices
    Buffer<LocalIndex> part_of;
    WeightedGraph graph;
};

/// Matches along heavy edges. A vertex that is left over joins a pair.
CoarseLevel coarsen(Device& device, const GraphView& graph, const LocalIndex* part_of, LocalIndex parts) {
    constexpr int rounds = 2;
    const auto counts = Buffer<LocalIndex>::zeros(device, parts);
    device.run(runs_of(graph.count), CountVertices{part_of, graph.count, counts.data()});
    const auto mates = filled<LocalIndex>(device, graph.count, -1);
    const Buffer<LocalIndex> choices(device, graph.count);
    for (int round = 0; round < rounds; ++round) {
        device.run(graph.count, ChooseNeighbours{graph, part_of, counts.data(), mates.data(), false, choices.data()});
        device.run(graph.count, MatchChoices{choices.data(), mates.data()});
    }
    device.run(graph.count, ChooseNeighbours{graph, part_of, counts.data(), mates.data(), true, choices.data()});

    const Matching matching{part_of, mates.data(), choices.data()};
    const Buffer<Index> numbers(device, Index{graph.count} + 1);
    device.run(graph.count, MarkLeaders{matching, numbers.data()});
    const auto count = static_cast<LocalIndex>(device.scan(numbers.data(), graph.count));
    CoarseLevel level{{device, graph.count}, {device, count}, {}};
    device.run(graph.count, NumberGroups{matching, numbers.data(), level.groups.data(), level.part_of.data()});
    level.graph = contract(device, graph, level.groups.data(), count, false);
    return level;
}

Buffer<Leanings> bisect_coarsest(Device& device, const CoarseLevel& level, const Parts& parts) {
    const GraphView graph = level.graph.view();
    const Buffer<Index> keys(device, graph.count);
    const Buffer<LocalIndex> places(device, graph.count);
    const Buffer<LocalIndex> firsts(device, Index{parts.count} + 1);
    device.run(graph.count, KeyByPart{level.part_of.data(), keys.data()});
    device.sort_unique(keys.data(), graph.count);
    device.run(graph.count, PlaceByPart{keys.data(), graph.count, places.data(), firsts.data()});

    const CoarsestGraph coarsest{graph, keys.data(), places.data(), firsts.data()};
    const Buffer<CoarseBisection> bisections(device, Index{parts.count} * BisectCoarsest::seeds);
    device.run(bisections.size(), BisectCoarsest{coarsest, parts.weights, bisections.data()});
    device.run(parts.count, RankBisections{firsts.data(), bisections.data()});
    Buffer<Leanings> leanings(device, graph.count);
    device.run(graph.count, LeanAsBisected{coarsest, bisections.data(), leanings.data()});
    return leanings;
}

Buffer<Leanings> uncoarsen(Device& device, const GraphView& graph, const Parts& parts, const CoarseLevel& level,
                           const Buffer<Leanings>& coarse) {
    constexpr int steps = 4;
    Buffer<Leanings> leanings(device, graph.count);
    Buffer<Leanings> next(device, graph.count);
    device.run(graph.count, InheritLeanings{level.groups.data(), coarse.data(), leanings.data()});
    const Index counters = Index{parts.count} * most_coarsening_tries;
    const auto positive_weights = Buffer<LocalIndex>::zeros(device, steps * counters);
    for (int step = 0; step < steps; ++step) {
        LocalIndex* weights = positive_weights.data() + step * counters;
        device.run(runs_of(graph.count) * most_coarsening_tries,
                   WeighLeanings{graph, parts.of, leanings.data(), weights});
        device.run(graph.count, SmoothLeanings{graph, parts, weights, leanings.data(), next.data()});
        std::swap(leanings, next);
    }
    return leanings;
}

}  // namespace

void cut_by_coarsening(Device& device, const GraphView& graph, const Parts& parts, int tries, Cuts& cuts) {
    constexpr std::size_t most_levels = 40;
    std::vector<CoarseLevel> levels;
    levels.push_back(coarsen(device, graph, parts.of, parts.count));
    while (levels.size() < most_levels) {
        CoarseLevel next = coarsen(device, levels.back().graph.view(), levels.back().part_of.data(), parts.count);
        if (next.part_of.size() == next.groups.size()) break;
        levels.push_back(std::move(next));
    }

    Buffer<Leanings> leanings = bisect_coarsest(device, levels.back(), parts);
    for (std::size_t level = levels.size() - 1; level > 0; --level) {
        const CoarseLevel& finer = levels[level - 1];
        leanings = uncoarsen(device, finer.graph.view(), {finer.part_of.data(), parts.weights, parts.count},
                             levels[level], leanings);
    }
    leanings = uncoarsen(device, graph, parts, levels.front(), leanings);
    const Index first = cuts.tries - tries;
    device.run(graph.count, CutBetweenLeanings{graph, leanings.data(), tries, cuts.sides.data() + first * graph.count});
    device.run(Index{tries} * parts.count, Fill<float>{cuts.costs.data() + first * parts.count, no_cut});
}

}  // namespace krylith::dissection
