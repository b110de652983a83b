#pragma once

// An item is a vertex in one try: try * vertices + vertex.

#include <cmath>

#include "linalg/dissection/cuts.hpp"

namespace krylith::dissection {

/// A potential is rounded to one of so many heights.
inline constexpr int heights = 64;

struct MarkSeparators {
    const std::int8_t* sides;
    LocalIndex vertices;
    int tries;
    std::uint32_t* sources;

    KRYLITH_HD void operator()(Index v) const {
        std::uint32_t bits = 0;
        for (int t = 0; t < tries; ++t) bits |= sides[Index{t} * vertices + v] == 0 ? 1U << t : 0;
        sources[v] = bits;
    }
};

/// What is known of every item. One outside the band has no price, and one of no part has the lowest height.
struct Potentials {
    const std::uint16_t* distances;  ///< from the separator
    float* prices;                   ///< the weight times the exponential of the potential
    float* shares;                   ///< the weight over the prices of the closed neighbourhood
    std::uint8_t* height;
    std::uint8_t* reach;  ///< the greatest height in the closed neighbourhood
    int width;
    float slope;  ///< the potential on the band's edges, over the width

    [[nodiscard]] KRYLITH_HD float bound() const { return slope * static_cast<float>(width); }
    [[nodiscard]] KRYLITH_HD float first(Index item, int side) const {
        return slope * static_cast<float>(side * (distances[item] < width ? distances[item] : width));
    }
    [[nodiscard]] KRYLITH_HD std::uint8_t rounded(float potential) const {
        return static_cast<std::uint8_t>(std::floor((potential / bound() + 1) * 0.5F * (heights - 1) + 0.5F));
    }
};

/// Also swaps the sides.
struct StartPotentials {
    GraphView graph;
    const LocalIndex* part_of;
    std::int8_t* sides;
    Potentials all;
    Index* in_band;

    KRYLITH_HD void operator()(Index item) const {
        const Index v = item % graph.count;
        sides[item] = static_cast<std::int8_t>(-sides[item]);
        const bool within = all.distances[item] <= all.width;
        const float potential = all.first(item, sides[item]);
        all.prices[item] = within ? static_cast<float>(graph.weights[v]) * expf(potential) : 0;
        all.shares[item] = 0;
        all.height[item] = all.reach[item] = part_of[v] < 0 ? 0 : all.rounded(potential);
        in_band[item] = within ? 1 : 0;
    }
};

struct alignas(16) BandItem {
    LocalIndex vertex;
    std::int16_t attempt;
    std::int16_t layer;  ///< the distance from the separator, with the sign of the side
    float potential;
    float velocity;
};

struct ListBand {
    LocalIndex vertices;
    const std::int8_t* sides;
    Potentials all;
    const Index* places;
    BandItem* band;

    KRYLITH_HD void operator()(Index item) const {
        if (all.distances[item] > all.width) return;
        band[places[item]] = {static_cast<LocalIndex>(item % vertices), static_cast<std::int16_t>(item / vertices),
                              static_cast<std::int16_t>(sides[item] * all.distances[item]),
                              all.first(item, sides[item]), 0};
    }
};

KRYLITH_HD float sum_around(const GraphView& graph, const float* values, LocalIndex v) {
    float sum = values[v];
    const Index end = graph.offsets[v + 1];
    for (Index edge = graph.offsets[v]; edge < end; ++edge) {
        const LocalIndex u = graph.neighbours[edge];
        const float value = values[u];
        sum += u == v ? 0 : value;
    }
    return sum;
}

/// Each vertex shares out its weight over its closed neighbourhood, in proportion to the prices.
struct ShareWeights {
    GraphView graph;
    const BandItem* band;
    Potentials all;

    KRYLITH_HD void operator()(Index i) const {
        const LocalIndex v = band[i].vertex;
        const Index first = Index{band[i].attempt} * graph.count;
        all.shares[first + v] = static_cast<float>(graph.weights[v]) / sum_around(graph, all.prices + first, v);
    }
};

/// A vertex that gets more than its own weight lowers its price, and one that gets less raises it.
struct AdjustPrices {
    GraphView graph;
    BandItem* band;
    Potentials all;
    float relaxation;
    float momentum;
    float growth;  ///< of the slope since the last step

    KRYLITH_HD void operator()(Index i) const {
        BandItem item = band[i];
        const LocalIndex v = item.vertex;
        const Index first = Index{item.attempt} * graph.count;
        const bool pinned = item.layer == all.width || item.layer == -all.width;
        const float excess = item.potential + logf(sum_around(graph, all.shares + first, v));
        const float moved = item.potential - relaxation * excess + momentum * item.velocity;
        const float potential = pinned ? all.slope * static_cast<float>(item.layer)
                                       : fminf(fmaxf(growth * moved, -all.bound()), all.bound());
        item.velocity = potential - growth * item.potential;
        item.potential = potential;
        band[i] = item;
        all.prices[first + v] = static_cast<float>(graph.weights[v]) * expf(potential);
        all.height[first + v] = all.rounded(potential);
    }
};

struct FindReach {
    GraphView graph;
    const BandItem* band;
    Potentials all;

    KRYLITH_HD void operator()(Index i) const {
        const LocalIndex v = band[i].vertex;
        const Index first = Index{band[i].attempt} * graph.count;
        std::uint8_t reach = all.height[first + v];
        for (Index edge = graph.offsets[v]; edge < graph.offsets[v + 1]; ++edge) {
            const std::uint8_t height = all.height[first + graph.neighbours[edge]];
            reach = height > reach ? height : reach;
        }
        all.reach[first + v] = reach;
    }
};

/// For each try and part, the weight at each height above the lowest, and then that at each reach.
struct WeighHeights {
    GraphView graph;
    Parts parts;
    Potentials all;
    LocalIndex* weights;

    KRYLITH_HD void operator()(Index i) const {
        const Index attempt = i / runs_of(graph.count);
        const Index run = i % runs_of(graph.count);
        Tally by_height(weights);
        Tally by_reach(weights + heights);
        for (Index v = run * run_length; v < end_of_run(run, graph.count); ++v) {
            if (parts.of[v] < 0) continue;
            const Index first = (attempt * parts.count + parts.of[v]) * 2 * heights;
            const Index item = attempt * graph.count + v;
            if (all.height[item] > 0) by_height.add(first + all.height[item], graph.weights[v]);
            if (all.reach[item] > 0) by_reach.add(first + all.reach[item], graph.weights[v]);
        }
    }
};

/// One side is what lies at a threshold or above, and the separator is what else reaches it.
struct ChooseThresholds {
    Parts parts;
    const LocalIndex* weights;
    float* costs;
    std::uint8_t* thresholds;  ///< zero if none is better than the separator that there is

    KRYLITH_HD void operator()(Index i) const {
        const LocalIndex whole = parts.weights[i % parts.count];
        LocalIndex above = 0;
        LocalIndex reaching = 0;
        float least = costs[i];
        int chosen = 0;
        for (int height = heights - 1; height > 0; --height) {
            above += weights[2 * i * heights + height];
            reaching += weights[(2 * i + 1) * heights + height];
            const float cost = cost_of_cut(reaching - above, above, whole - reaching);
            if (cost >= least) continue;
            least = cost;
            chosen = height;
        }
        costs[i] = least;
        thresholds[i] = static_cast<std::uint8_t>(chosen);
    }
};

struct CutAtThresholds {
    Parts parts;
    LocalIndex vertices;
    const BandItem* band;
    Potentials all;
    const std::uint8_t* thresholds;
    std::int8_t* sides;

    KRYLITH_HD void operator()(Index i) const {
        const Index attempt = band[i].attempt;
        const Index item = attempt * vertices + band[i].vertex;
        const int threshold = thresholds[attempt * parts.count + parts.of[band[i].vertex]];
        if (threshold > 0) sides[item] = all.height[item] >= threshold ? 1 : all.reach[item] >= threshold ? 0 : -1;
    }
};

}  // namespace krylith::dissection
