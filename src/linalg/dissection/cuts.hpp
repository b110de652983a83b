#pragma once

// Vertex separators of all parts at once: how they are found, improved and judged. All of it waits.

#include "linalg/dissection/graph.hpp"

namespace krylith::dissection {

/// The cost of a try that has not cut its part.
inline constexpr float no_cut = 1e30F;

/// What a cut costs for the weights that it leaves on its two sides. A very uneven one pays twice over, or else a graph
/// without small separators would be peeled vertex by vertex.
KRYLITH_HD float cost_of_cut(LocalIndex separator, LocalIndex a, LocalIndex b) {
    if (a <= 0 || b <= 0) return no_cut;
    const auto whole = static_cast<float>(separator + a + b);
    const auto sides = static_cast<float>(a + b);
    const float product = 4 * static_cast<float>(a) * static_cast<float>(b);
    const float excess = sides * sides / product / 1.5F;
    return static_cast<float>(separator) * (whole * whole / product) * (excess > 1 ? excess : 1);
}

/// Several tries at a separator of each part.
struct Cuts {
    Cuts(Device& device, const GraphView& graph, const Parts& parts, int count)
        : sides(device, Index{count} * graph.count), costs(device, Index{count} * parts.count), tries(count) {}

    Buffer<std::int8_t> sides;  ///< try after try, for each vertex: 0 in the separator, else 1 or -1
    Buffer<float> costs;        ///< try after try, for each part
    int tries;
};

/// The distances of all vertices from a few vertices of their part, vertex after vertex. They stay useful as the parts
/// are cut further.
struct Landmarks {
    Buffer<std::uint16_t> distances;
};

/// Distances end at `farthest`.
Landmarks place_landmarks(Device& device, const GraphView& graph, const Parts& parts, int farthest);

/// Makes the first `tries` the cheapest level sets of different distances.
void cut_at_level_sets(Device& device, const GraphView& graph, const Parts& parts, const Landmarks& landmarks,
                       int tries, Cuts& cuts);

inline constexpr int most_coarsening_tries = 4;

/// Makes the last `tries` multilevel bisections. Their costs are known only once they are refined.
void cut_by_coarsening(Device& device, const GraphView& graph, const Parts& parts, int tries, Cuts& cuts);

struct Refinement {
    int width;  ///< of the band on each side of a separator, in edges
    int steps;
};

/// Moves each separator towards the least one in a band around it, unless that costs more. The band reaches one edge
/// further into one side than into the other, and each call swaps them.
void refine(Device& device, const GraphView& graph, const Parts& parts, const Refinement& refinement, Cuts& cuts);

/// Each part's try that promises the least work for the factorisation.
Cuts best_tries(Device& device, const GraphView& graph, const Parts& parts, const Cuts& cuts);

}  // namespace krylith::dissection
