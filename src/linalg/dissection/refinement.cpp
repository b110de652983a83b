// The separator of a side A weighs w(N[A]) - w(A). So the least one in a band is the set that most violates Hall's
// condition when each vertex is to be matched within its closed neighbourhood. Sinkhorn's scaling of that matching
// problem finds it without any state on the edges: the logarithms of the factors are a potential, whose level sets
// first grow smooth and then gather at the least separator. Every level set is weighed, and the cheapest is kept.

#include "linalg/dissection/cuts.hpp"
#include "linalg/dissection/refinement_kernels.hpp"
#include "linalg/dissection/search.hpp"

namespace krylith::dissection {
namespace {

Buffer<std::uint16_t> distances_from_separators(Device& device, const GraphView& graph, const Parts& parts,
                                                const Cuts& cuts, int width) {
    auto distances = filled(device, cuts.sides.size(), static_cast<std::uint16_t>(width + 1));
    Buffer<std::uint32_t> sources(device, graph.count);
    device.run(graph.count, MarkSeparators{cuts.sides.data(), graph.count, cuts.tries, sources.data()});
    search(device, graph, parts, std::move(sources), width, {distances.data(), 1, graph.count});
    return distances;
}

/// A gentle potential moves a separator far, and a steep one makes it exact, so the slope grows. Momentum speeds up all
/// but the last steps.
void scale(Device& device, const GraphView& graph, const Buffer<BandItem>& band, int steps, Potentials& all) {
    constexpr float last_slope = 8;
    const int plain_steps = steps < 8 ? 1 : 2;
    const int growing_steps = 3 * steps / 4;
    const float factor = std::pow(last_slope / all.slope, 1 / static_cast<float>(growing_steps));
    for (int step = 0; step < steps; ++step) {
        device.run(band.size(), ShareWeights{graph, band.data(), all});
        const float growth = step < growing_steps ? factor : 1;
        const bool plain = step >= steps - plain_steps;
        all.slope *= growth;
        device.run(band.size(), AdjustPrices{graph, band.data(), all, plain ? 1 : 1.5F, plain ? 0 : 0.8F, growth});
    }
}

}  // namespace

void refine(Device& device, const GraphView& graph, const Parts& parts, const Refinement& refinement, Cuts& cuts) {
    const Index items = cuts.sides.size();
    const auto distances = distances_from_separators(device, graph, parts, cuts, refinement.width);
    const Buffer<float> prices(device, items);
    const Buffer<float> shares(device, items);
    const Buffer<std::uint8_t> height(device, items);
    const Buffer<std::uint8_t> reach(device, items);
    Potentials all{distances.data(), prices.data(), shares.data(), height.data(), reach.data(), refinement.width, 1};
    const Buffer<Index> places(device, items + 1);
    device.run(items, StartPotentials{graph, parts.of, cuts.sides.data(), all, places.data()});
    const Buffer<BandItem> band(device, device.scan(places.data(), items));
    device.run(items, ListBand{graph.count, cuts.sides.data(), all, places.data(), band.data()});

    scale(device, graph, band, refinement.steps, all);

    const auto weights = Buffer<LocalIndex>::zeros(device, cuts.costs.size() * 2 * heights);
    const Buffer<std::uint8_t> thresholds(device, cuts.costs.size());
    device.run(band.size(), FindReach{graph, band.data(), all});
    device.run(cuts.tries * runs_of(graph.count), WeighHeights{graph, parts, all, weights.data()});
    device.run(cuts.costs.size(), ChooseThresholds{parts, weights.data(), cuts.costs.data(), thresholds.data()});
    device.run(band.size(),
               CutAtThresholds{parts, graph.count, band.data(), all, thresholds.data(), cuts.sides.data()});
}

}  // namespace krylith::dissection
