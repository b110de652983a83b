#pragma once

// Weights are kept for each try, part and side: at 2 * (try * parts + part), and after it for the positive side.

#include <cmath>

#include "linalg/dissection/cuts.hpp"

namespace krylith::dissection {

struct WeighSides {
    GraphView graph;
    Parts parts;
    const std::int8_t* sides;
    LocalIndex* weights;

    KRYLITH_HD void operator()(Index i) const {
        const Index attempt = i / runs_of(graph.count);
        const Index run = i % runs_of(graph.count);
        Tally negative(weights);
        Tally positive(weights + 1);
        for (Index v = run * run_length; v < end_of_run(run, graph.count); ++v) {
            if (parts.of[v] < 0) continue;
            const Index first = 2 * (attempt * parts.count + parts.of[v]);
            if (sides[attempt * graph.count + v] < 0) negative.add(first, graph.weights[v]);
            if (sides[attempt * graph.count + v] > 0) positive.add(first, graph.weights[v]);
        }
    }
};

/// A side's border is the vertices of earlier separators that it touches. Each counts for the first few sides it meets.
struct WeighBorders {
    static constexpr int most_sides = 4;
    GraphView graph;
    Parts parts;
    const std::int8_t* sides;
    LocalIndex* borders;

    KRYLITH_HD void operator()(Index item) const {
        const Index attempt = item / graph.count;
        const Index v = item % graph.count;
        if (parts.of[v] >= 0 || graph.weights[v] == 0) return;
        LocalIndex met[most_sides] = {-1, -1, -1, -1};
        for (Index edge = graph.offsets[v]; edge < graph.offsets[v + 1] && met[most_sides - 1] < 0; ++edge) {
            const LocalIndex u = graph.neighbours[edge];
            if (parts.of[u] < 0 || sides[attempt * graph.count + u] == 0) continue;
            const LocalIndex side = 2 * parts.of[u] + (sides[attempt * graph.count + u] > 0 ? 1 : 0);
            if (side == met[0] || side == met[1] || side == met[2]) continue;
            for (int k = most_sides - 1; k > 0; --k) met[k] = met[k - 1];
            met[0] = side;
            add_shared(borders + 2 * attempt * parts.count + side, graph.weights[v]);
        }
    }
};

struct ChooseTries {
    static constexpr float tolerance = 1.3F;  ///< a try that costs more than so many times the least is out
    Parts parts;
    int tries;
    const float* costs;
    const LocalIndex* weights;
    const LocalIndex* borders;
    LocalIndex* chosen;
    float* chosen_costs;

    KRYLITH_HD void operator()(Index part) const {
        float least_cost = no_cut;
        for (Index t = 0; t < tries; ++t) least_cost = fminf(least_cost, costs[t * parts.count + part]);
        Index best = -1;
        double least_work = 0;
        for (Index t = 0; t < tries; ++t) {
            const Index at = t * parts.count + part;
            if (costs[at] > tolerance * least_cost) continue;
            const double work = work_of(at, parts.weights[part], least_cost);
            if (best >= 0 && work >= least_work) continue;
            best = t;
            least_work = work;
        }
        chosen[part] = static_cast<LocalIndex>(best);
        chosen_costs[part] = costs[best * parts.count + part];
    }

    /// The multiply-adds of the separator's front, and those of each side if it is halved again and again as a solid
    /// is. The factors are the sums of that recursion, in which a side is taken to be a little harder to cut than its
    /// part.
    [[nodiscard]] KRYLITH_HD double work_of(Index at, double whole, double even_separator) const {
        const double separator = whole - weights[2 * at] - weights[2 * at + 1];
        const double border = static_cast<double>(borders[2 * at]) + borders[2 * at + 1];
        double work = separator * (separator * separator / 3 + separator * border + border * border);
        for (Index side = 2 * at; side < 2 * at + 2; ++side) {
            const double share = weights[side] / whole;
            const double next = 1.25 * even_separator * cbrt(share * share);
            const double around = borders[side] + separator;
            work += next * (11.8 * next * next + 4.7 * next * around + 1.46 * around * around);
        }
        return work;
    }
};

struct KeepTries {
    GraphView graph;
    const LocalIndex* part_of;
    const LocalIndex* chosen;
    const std::int8_t* sides;
    std::int8_t* kept;

    KRYLITH_HD void operator()(Index v) const {
        kept[v] = part_of[v] < 0 ? std::int8_t{1} : sides[Index{chosen[part_of[v]]} * graph.count + v];
    }
};

}  // namespace krylith::dissection
