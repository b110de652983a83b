#pragma once

#include "linalg/dissection/cuts.hpp"

namespace krylith::dissection {

/// The landmarks come in rounds. Those of the first are random, and a later one is farthest from its predecessor.
inline constexpr int landmarks_in_round = 8;
inline constexpr int landmark_rounds = 2;
inline constexpr int landmark_count = landmark_rounds * landmarks_in_round;

/// A field changes by at most one along an edge, so each of its level sets is a separator. It is the distance from a
/// landmark, or half the difference of two distances, whose level sets are flatter.
inline constexpr int field_count = landmark_count + 2 * landmarks_in_round;

KRYLITH_HD LocalIndex field_at(const std::uint16_t* distances, Index v, int field) {
    const std::uint16_t* own = distances + v * landmark_count;
    if (field < landmark_count) return own[field];
    const int k = field % landmarks_in_round;
    const std::uint16_t* last = own + landmark_count - landmarks_in_round;
    const int other =
        field < landmark_count + landmarks_in_round ? last[k - landmarks_in_round] : last[(k + 1) % landmarks_in_round];
    return (last[k] - other + 0x10000) / 2;
}

/// Each part keeps the highest bid for each landmark of a round. A bid is the distance, a random number and the vertex.
struct BidForLandmarks {
    Parts parts;
    LocalIndex vertices;
    const std::uint16_t* distances;
    int round;
    double* bids;

    KRYLITH_HD void operator()(Index i) const {
        const auto k = static_cast<int>(i % landmarks_in_round);
        const Index run = i / landmarks_in_round;
        LocalIndex part = -1;
        Index highest = 0;
        const auto flush = [&] {
            if (part >= 0) raise_shared(bids + Index{part} * landmarks_in_round + k, static_cast<double>(highest));
        };
        for (Index v = run * run_length; v < end_of_run(run, vertices); ++v) {
            if (parts.of[v] < 0) continue;
            if (parts.of[v] != part) {
                flush();
                part = parts.of[v];
                highest = 0;
            }
            auto rank = static_cast<Index>(scramble(v * landmark_count + round * landmarks_in_round + k) >> 42U);
            if (round > 0) {
                rank = rank >> 12U | Index{distances[v * landmark_count + (round - 1) * landmarks_in_round + k]} << 10U;
            }
            const Index bid = rank << 31U | v;
            highest = bid > highest ? bid : highest;
        }
        flush();
    }
};

struct MarkLandmarks {
    const double* bids;
    std::uint32_t* sources;

    KRYLITH_HD void operator()(Index i) const {
        set_bits(sources + second_of(static_cast<Index>(bids[i])), 1U << i % landmarks_in_round);
    }
};

/// Half of the landmarks are all the farthest vertices, such as an edge or a face of a box, and not just one.
struct MarkFarthest {
    Parts parts;
    const std::uint16_t* distances;
    int round;
    const double* bids;
    std::uint32_t* sources;

    KRYLITH_HD void operator()(Index v) const {
        if (parts.of[v] < 0) return;
        for (int k = 0; k < landmarks_in_round / 2; ++k) {
            const Index farthest = static_cast<Index>(bids[Index{parts.of[v]} * landmarks_in_round + k]) >> 41U;
            if (distances[v * landmark_count + (round - 1) * landmarks_in_round + k] == farthest) sources[v] |= 1U << k;
        }
    }
};

/// The weights of each field's level sets in each part. If there are more levels than bins, every so many are weighed.
struct LevelSets {
    const std::uint16_t* distances;
    LocalIndex* bounds;   ///< the lowest level, and minus the highest
    LocalIndex* weights;  ///< for each bin, of its first level and of its others
    int bins;

    [[nodiscard]] KRYLITH_HD LocalIndex lowest(Index pair) const { return bounds[2 * pair]; }
    [[nodiscard]] KRYLITH_HD LocalIndex stride(Index pair) const {
        return (-bounds[2 * pair + 1] - lowest(pair)) / bins + 1;
    }
};

struct BoundFields {
    Parts parts;
    LocalIndex vertices;
    LevelSets sets;

    KRYLITH_HD void operator()(Index i) const {
        const auto field = static_cast<int>(i % field_count);
        const Index run = i / field_count;
        LocalIndex part = -1;
        LocalIndex low = 0;
        LocalIndex high = 0;
        const auto flush = [&] {
            if (part < 0) return;
            lower_to(sets.bounds + 2 * (Index{part} * field_count + field), low);
            lower_to(sets.bounds + 2 * (Index{part} * field_count + field) + 1, -high);
        };
        for (Index v = run * run_length; v < end_of_run(run, vertices); ++v) {
            if (parts.of[v] < 0) continue;
            const LocalIndex level = field_at(sets.distances, v, field);
            if (parts.of[v] != part) {
                flush();
                part = parts.of[v];
                low = high = level;
            }
            low = level < low ? level : low;
            high = level > high ? level : high;
        }
        flush();
    }
};

struct WeighLevelSets {
    GraphView graph;
    Parts parts;
    LevelSets sets;

    KRYLITH_HD void operator()(Index i) const {
        const auto field = static_cast<int>(i % field_count);
        const Index run = i / field_count;
        Tally tally(sets.weights);
        for (Index v = run * run_length; v < end_of_run(run, graph.count); ++v) {
            if (parts.of[v] < 0) continue;
            const Index pair = Index{parts.of[v]} * field_count + field;
            const LocalIndex level = field_at(sets.distances, v, field) - sets.lowest(pair);
            const LocalIndex stride = sets.stride(pair);
            tally.add(2 * (pair * sets.bins + level / stride) + (level % stride == 0 ? 0 : 1), graph.weights[v]);
        }
    }
};

struct LevelSet {
    float cost;
    int field;
    LocalIndex level;
};

/// The cheapest level set of each field in each part.
struct ChooseLevels {
    Parts parts;
    LevelSets sets;
    LevelSet* best;

    KRYLITH_HD void operator()(Index pair) const {
        const LocalIndex* weights = sets.weights + 2 * pair * sets.bins;
        const LocalIndex whole = parts.weights[pair / field_count];
        LevelSet chosen{no_cut, static_cast<int>(pair % field_count), -1};
        LocalIndex below = 0;
        for (int bin = 0; bin < sets.bins && below < whole; ++bin, weights += 2) {
            const float cost = cost_of_cut(weights[0], below, whole - below - weights[0]);
            if (cost < chosen.cost) chosen = {cost, chosen.field, sets.lowest(pair) + bin * sets.stride(pair)};
            below += weights[0] + weights[1];
        }
        best[pair] = chosen;
    }
};

/// A part's tries are its cheapest fields. Equal costs are taken for the same separator.
struct ChooseFields {
    LocalIndex parts;
    const LevelSet* best;
    int tries;
    LevelSet* chosen;
    float* costs;

    KRYLITH_HD void operator()(Index part) const {
        float previous = -1;
        for (Index t = 0; t < tries; ++t) {
            LevelSet next{no_cut, 0, -1};
            for (int field = 0; field < field_count; ++field) {
                const LevelSet set = best[part * field_count + field];
                if (set.cost > previous && set.cost < next.cost) next = set;
            }
            chosen[t * parts + part] = next;
            costs[t * parts + part] = previous = next.cost;
        }
    }
};

struct CutAtLevels {
    Parts parts;
    LocalIndex vertices;
    const std::uint16_t* distances;
    const LevelSet* chosen;
    std::int8_t* sides;

    KRYLITH_HD void operator()(Index i) const {
        const Index v = i % vertices;
        sides[i] = 1;
        if (parts.of[v] < 0) return;
        const LevelSet set = chosen[i / vertices * parts.count + parts.of[v]];
        const LocalIndex level = field_at(distances, v, set.field);
        if (level <= set.level) sides[i] = level == set.level ? 0 : -1;
    }
};

}  // namespace krylith::dissection
