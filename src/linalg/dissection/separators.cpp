#include "linalg/dissection/separators.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace krylith::dissection {
namespace {

struct Effort {
    int level_sets;
    int coarsenings;
    std::vector<Refinement> of_all;
    std::vector<Refinement> of_best;  ///< repeated while that gains
    int most_rounds;
};

/// The first six depths decide the work of a factorisation, and their bands are the smallest. Narrow bands come first:
/// a wide one may hold a whole side, and then its least separator is of no use.
Effort effort_at(int depth, bool coarsens) {
    constexpr Refinement narrow{1, 6};
    if (depth < 4) return {3, most_coarsening_tries, {narrow, {2, 8}, {3, 12}}, {{4, 32}, narrow, narrow}, 3};
    if (depth < 6) return {2, 2, {narrow, {2, 8}}, {{3, 16}, narrow, narrow}, 2};
    if (coarsens) return {1, 2, {narrow, {2, 8}}, {narrow}, 1};
    return {1, 0, {narrow}, {}, 0};
}

/// The sum, over the parts that are cut, of the least cost among the first tries.
double total_cost(const std::vector<float>& costs, const Parts& parts, int tries) {
    double total = 0;
    for (Index part = 0; part < parts.count; ++part) {
        float least = no_cut;
        for (Index t = 0; t < tries; ++t) least = std::min(least, costs[t * parts.count + part]);
        total += least < no_cut ? least : 0;
    }
    return total;
}

}  // namespace

Cuts SeparatorSearch::with_level_sets(const Parts& parts, int level_sets, int other_tries) const {
    Cuts cuts(device_, graph_, parts, level_sets + other_tries);
    cut_at_level_sets(device_, graph_, parts, landmarks_, level_sets, cuts);
    return cuts;
}

Buffer<std::int8_t> SeparatorSearch::next_depth(const Parts& parts) {
    if (depth_ % 3 == 0 && depth_ < 9) {
        // Each level of a search is a launch. This many cross a solid; a thinner graph is left to coarsening.
        const int farthest = std::min(4000, 32 + 6 * static_cast<int>(std::cbrt(graph_.count)));
        landmarks_ = place_landmarks(device_, graph_, parts, farthest);
    }
    Effort effort = effort_at(depth_, coarsening_pays_);
    Cuts cuts = with_level_sets(parts, effort.level_sets, effort.coarsenings);
    if (effort.coarsenings == 0 && std::ranges::max(cuts.costs.download()) >= no_cut) {
        effort = effort_at(depth_, true);
        cuts = with_level_sets(parts, effort.level_sets, effort.coarsenings);
    }
    ++depth_;
    if (effort.coarsenings > 0) cut_by_coarsening(device_, graph_, parts, effort.coarsenings, cuts);
    for (const Refinement& refinement : effort.of_all) refine(device_, graph_, parts, refinement, cuts);
    if (cuts.tries == 1) return std::move(cuts.sides);

    const std::vector<float> costs = cuts.costs.download();
    coarsening_pays_ = total_cost(costs, parts, cuts.tries) < 0.92 * total_cost(costs, parts, effort.level_sets);
    cuts = best_tries(device_, graph_, parts, cuts);
    double cost = total_cost(cuts.costs.download(), parts, 1);
    for (int round = 0; round < effort.most_rounds; ++round) {
        for (const Refinement& refinement : effort.of_best) refine(device_, graph_, parts, refinement, cuts);
        const double before = std::exchange(cost, total_cost(cuts.costs.download(), parts, 1));
        if (cost > 0.995 * before) break;
    }
    return std::move(cuts.sides);
}

}  // namespace krylith::dissection
