#pragma once

// Coarse graphs list their neighbours in any order, so all sums here are of integers, and all ties are broken by
// hashes.

#include <cmath>

#include "linalg/dissection/cuts.hpp"

namespace krylith::dissection {

/// A part is coarsened until a set of its vertices fits in a word.
inline constexpr int coarsest_vertices = 64;

struct CountVertices {
    const LocalIndex* part_of;
    LocalIndex vertices;
    LocalIndex* counts;

    KRYLITH_HD void operator()(Index run) const {
        Tally tally(counts);
        for (Index v = run * run_length; v < end_of_run(run, vertices); ++v) {
            if (part_of[v] >= 0) tally.add(part_of[v], 1);
        }
    }
};

/// Each vertex without a mate chooses a neighbour: one without a mate too or, to `join` a pair, one with.
struct ChooseNeighbours {
    GraphView graph;
    const LocalIndex* part_of;
    const LocalIndex* counts;
    const LocalIndex* mates;
    bool join;
    LocalIndex* choices;

    KRYLITH_HD void operator()(Index v) const {
        choices[v] = -1;
        if (part_of[v] < 0 || mates[v] >= 0 || counts[part_of[v]] <= coarsest_vertices) return;
        LocalIndex best = -1;
        float highest = -1;
        for (Index edge = graph.offsets[v]; edge < graph.offsets[v + 1]; ++edge) {
            const LocalIndex u = graph.neighbours[edge];
            if (u == v || (mates[u] >= 0) != join || part_of[u] < 0) continue;
            // Both ends rate an edge alike, so that they often agree.
            const auto luck = static_cast<float>(scramble((u + v) << 32U ^ (u ^ v)) >> 44U) * 0x1p-22F;
            const float rating =
                static_cast<float>(graph.tie(edge)) * (1 + luck) / static_cast<float>(graph.weights[u]);
            if (rating < highest || (rating == highest && u > best)) continue;
            highest = rating;
            best = u;
        }
        choices[v] = best;
    }
};

struct MatchChoices {
    const LocalIndex* choices;
    LocalIndex* mates;

    KRYLITH_HD void operator()(Index v) const {
        if (choices[v] >= 0 && choices[choices[v]] == v) mates[v] = choices[v];
    }
};

struct Matching {
    const LocalIndex* part_of;
    const LocalIndex* mates;
    const LocalIndex* joins;

    [[nodiscard]] KRYLITH_HD Index leader(Index v) const {
        const Index u = joins[v] >= 0 ? joins[v] : v;
        return mates[u] >= 0 && mates[u] < u ? mates[u] : u;
    }
};

struct MarkLeaders {
    Matching matching;
    Index* leads;

    KRYLITH_HD void operator()(Index v) const {
        leads[v] = matching.part_of[v] >= 0 && matching.leader(v) == v ? 1 : 0;
    }
};

struct NumberGroups {
    Matching matching;
    const Index* numbers;
    LocalIndex* groups;
    LocalIndex* part_of_group;

    KRYLITH_HD void operator()(Index v) const {
        const LocalIndex part = matching.part_of[v];
        groups[v] = part < 0 ? -1 : static_cast<LocalIndex>(numbers[matching.leader(v)]);
        if (part >= 0 && matching.leader(v) == v) part_of_group[groups[v]] = part;
    }
};

struct KeyByPart {
    const LocalIndex* part_of;
    Index* keys;

    KRYLITH_HD void operator()(Index v) const { keys[v] = pair_key(part_of[v], static_cast<LocalIndex>(v)); }
};

/// From the sorted keys: each vertex's place among them, and where each part begins and ends.
struct PlaceByPart {
    const Index* keys;
    LocalIndex vertices;
    LocalIndex* places;
    LocalIndex* firsts;

    KRYLITH_HD void operator()(Index i) const {
        const LocalIndex part = first_of(keys[i]);
        places[second_of(keys[i])] = static_cast<LocalIndex>(i);
        if (i == 0) firsts[0] = 0;
        if (i + 1 == vertices || first_of(keys[i + 1]) != part) firsts[part + 1] = static_cast<LocalIndex>(i + 1);
    }
};

struct CoarsestGraph {
    GraphView graph;
    const Index* keys;
    const LocalIndex* places;
    const LocalIndex* firsts;
};

struct CoarseBisection {
    float cost;
    std::uint64_t side;
};

/// One try at a small edge cut of one part: greedy growing from a vertex, then passes of Fiduccia and Mattheyses. Every
/// other try leaves those out, since they lead to few different cuts.
struct BisectCoarsest {
    static constexpr int seeds = 32;
    static constexpr int passes = 2;
    CoarsestGraph coarsest;
    const LocalIndex* part_weights;
    CoarseBisection* bisections;

    struct State {
        LocalIndex first;
        int count;
        LocalIndex whole;
        std::uint64_t side = 0;
        LocalIndex weight = 0;
        Index cut = 0;
        Index gains[coarsest_vertices] = {};
    };

    KRYLITH_HD void operator()(Index i) const {
        const Index part = i / seeds;
        State state{coarsest.firsts[part], coarsest.firsts[part + 1] - coarsest.firsts[part], part_weights[part]};
        CoarseBisection best{no_cut, 0};
        if (state.count <= coarsest_vertices) {
            for (int k = 0; k < state.count; ++k) {
                const LocalIndex v = second_of(coarsest.keys[state.first + k]);
                for (Index edge = coarsest.graph.offsets[v]; edge < coarsest.graph.offsets[v + 1]; ++edge) {
                    state.gains[k] -= coarsest.graph.tie(edge);
                }
            }
            move(state, static_cast<int>(i % seeds * state.count / seeds), best);
            while (state.weight < state.whole / 2) move(state, best_move(state, ~state.side), best);
            for (int pass = 0; pass < (i % 2 == 0 ? passes : 0); ++pass) improve(state, best);
        }
        bisections[i] = best;
    }

    KRYLITH_HD void improve(State& state, CoarseBisection& best) const {
        for (std::uint64_t undo = state.side ^ best.side; undo != 0; undo &= undo - 1)
            move(state, lowest_bit(undo), best);
        std::uint64_t movable = ~std::uint64_t{0};
        for (int moves = 0; moves < state.count / 2; ++moves) {
            const float share = static_cast<float>(state.weight) / static_cast<float>(state.whole);
            const int k = best_move(state, movable & (share > 0.55F   ? state.side
                                                      : share < 0.45F ? ~state.side
                                                                      : movable));
            if (k < 0) return;
            move(state, k, best);
            movable &= ~(std::uint64_t{1} << k);
        }
    }

    KRYLITH_HD static int best_move(const State& state, std::uint64_t allowed) {
        int best = -1;
        Index highest = 0;
        for (int k = 0; k < state.count; ++k) {
            if ((allowed >> k & 1U) == 0 || (best >= 0 && state.gains[k] <= highest)) continue;
            best = k;
            highest = state.gains[k];
        }
        return best;
    }

    KRYLITH_HD void move(State& state, int k, CoarseBisection& best) const {
        const GraphView& graph = coarsest.graph;
        const LocalIndex v = second_of(coarsest.keys[state.first + k]);
        state.side ^= std::uint64_t{1} << k;
        const std::uint64_t own = state.side >> k & 1U;
        state.weight += own != 0 ? graph.weights[v] : -graph.weights[v];
        state.cut -= state.gains[k];
        state.gains[k] = -state.gains[k];
        for (Index edge = graph.offsets[v]; edge < graph.offsets[v + 1]; ++edge) {
            const int other = coarsest.places[graph.neighbours[edge]] - state.first;
            state.gains[other] += Index{graph.tie(edge)} * ((state.side >> other & 1U) == own ? -2 : 2);
        }
        if (state.weight == 0 || state.weight == state.whole) return;
        // Smoothing makes an uneven cut more so, so balance counts for more here than it does in the end.
        const float imbalance = cost_of_cut(1, state.weight, state.whole - state.weight);
        const float cost = static_cast<float>(state.cut) * imbalance * sqrtf(imbalance);
        if (cost < best.cost) best = {cost, state.side};
    }
};

/// How firmly a vertex lies on one side or the other in each try, from -firm to firm. All tries share a pass over the
/// edges. Only a vertex of no part leans to neither side.
struct alignas(8) Leanings {
    static constexpr std::int16_t firm = 1 << 12;
    std::int16_t of[most_coarsening_tries];
};

/// Moves a part's best bisections to the front of its list, leaving out those that resemble a better one.
struct RankBisections {
    const LocalIndex* firsts;
    CoarseBisection* bisections;

    KRYLITH_HD void operator()(Index part) const {
        CoarseBisection* list = bisections + part * BisectCoarsest::seeds;
        const int count = firsts[part + 1] - firsts[part];
        for (int t = 0; t < most_coarsening_tries; ++t) {
            int best = t;
            for (int k = t + 1; k < BisectCoarsest::seeds; ++k) best = list[k].cost < list[best].cost ? k : best;
            const CoarseBisection chosen = list[best];
            list[best] = list[t];
            list[t] = chosen;
            for (int k = t + 1; k < BisectCoarsest::seeds; ++k) {
                const int differences = count_bits(list[k].side ^ chosen.side);
                if (6 * differences < count || 6 * (count - differences) < count) list[k].cost *= 2;
            }
        }
    }
};

struct LeanAsBisected {
    CoarsestGraph coarsest;
    const CoarseBisection* bisections;
    Leanings* leanings;

    KRYLITH_HD void operator()(Index i) const {
        const Index part = first_of(coarsest.keys[i]);
        Leanings own{};
        for (int t = 0; t < most_coarsening_tries; ++t) {
            const CoarseBisection best = bisections[part * BisectCoarsest::seeds + t];
            const bool inside = best.cost < no_cut && (best.side >> (i - coarsest.firsts[part]) & 1U) != 0;
            own.of[t] = inside ? Leanings::firm : -Leanings::firm;
        }
        leanings[second_of(coarsest.keys[i])] = own;
    }
};

struct InheritLeanings {
    const LocalIndex* groups;
    const Leanings* coarse;
    Leanings* leanings;

    KRYLITH_HD void operator()(Index v) const { leanings[v] = groups[v] < 0 ? Leanings{} : coarse[groups[v]]; }
};

/// For each part and try, the weight that leans to the positive side.
struct WeighLeanings {
    GraphView graph;
    const LocalIndex* part_of;
    const Leanings* leanings;
    LocalIndex* weights;

    KRYLITH_HD void operator()(Index i) const {
        const Index attempt = i % most_coarsening_tries;
        const Index run = i / most_coarsening_tries;
        Tally tally(weights + attempt);
        for (Index v = run * run_length; v < end_of_run(run, graph.count); ++v) {
            if (leanings[v].of[attempt] > 0) tally.add(Index{part_of[v]} * most_coarsening_tries, graph.weights[v]);
        }
    }
};

/// A step of mean-field annealing: a vertex leans as its neighbours do, and a little more firmly. A side that has grown
/// light gives nothing up, since in a graph without narrow places it would vanish.
struct SmoothLeanings {
    static constexpr float least_share = 0.35F;
    static constexpr float gain = 1.3F;
    GraphView graph;
    Parts parts;
    const LocalIndex* positive_weights;
    const Leanings* leanings;
    Leanings* next;

    KRYLITH_HD void operator()(Index v) const {
        Leanings own = leanings[v];
        Index pulls[most_coarsening_tries] = {};
        Index ties = 0;
        const Index end = own.of[0] == 0 ? 0 : graph.offsets[v + 1];
        for (Index edge = graph.offsets[v]; edge < end; ++edge) {
            const Leanings other = leanings[graph.neighbours[edge]];
            const LocalIndex tie = graph.tie(edge);
            for (int t = 0; t < most_coarsening_tries; ++t) pulls[t] += Index{tie} * other.of[t];
            ties += other.of[0] == 0 ? 0 : tie;
        }
        for (int t = 0; t < most_coarsening_tries && ties > 0; ++t) {
            const float mean = static_cast<float>(pulls[t]) / static_cast<float>(ties);
            const float leaning = gain * (0.75F * mean + 0.25F * static_cast<float>(own.of[t]));
            const auto bounded = static_cast<int>(fminf(fmaxf(leaning, -Leanings::firm), Leanings::firm));
            const float share = static_cast<float>(positive_weights[Index{parts.of[v]} * most_coarsening_tries + t]) /
                                static_cast<float>(parts.weights[parts.of[v]]);
            const bool held = own.of[t] > 0 ? share < least_share && bounded < own.of[t]
                                            : 1 - share < least_share && bounded > own.of[t];
            if (!held) own.of[t] = static_cast<std::int16_t>(bounded | 1);
        }
        next[v] = own;
    }
};

/// The separator is the rim of the negative side. The first refinement may trade that for the rim of the other.
struct CutBetweenLeanings {
    GraphView graph;
    const Leanings* leanings;
    int tries;
    std::int8_t* sides;

    KRYLITH_HD void operator()(Index v) const {
        const Leanings own = leanings[v];
        bool touches[most_coarsening_tries] = {};
        const Index end = own.of[0] == 0 ? 0 : graph.offsets[v + 1];
        for (Index edge = graph.offsets[v]; edge < end; ++edge) {
            const Leanings other = leanings[graph.neighbours[edge]];
            for (int t = 0; t < most_coarsening_tries; ++t) touches[t] = touches[t] || other.of[t] > 0;
        }
        for (int t = 0; t < most_coarsening_tries; ++t) {
            if (t < tries) sides[Index{t} * graph.count + v] = own.of[t] >= 0 ? 1 : touches[t] ? 0 : -1;
        }
    }
};

}  // namespace krylith::dissection
