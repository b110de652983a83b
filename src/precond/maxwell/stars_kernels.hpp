#pragma once

#include "linalg/distributed/emit_kernels.hpp"
#include "precond/maxwell/star_search.hpp"

namespace krylith::maxwell {

/// The stars that have an edge, by their global numbers, and its values in them. The first places are filled.
struct Holders {
    LocalIndex count;
    LocalIndex stars[2];
    LocalIndex sure;  ///< how many of them are beyond doubt
    double values[2];

    [[nodiscard]] KRYLITH_HD bool has(Index star) const {
        return (count > 0 && stars[0] == star) || (count > 1 && stars[1] == star);
    }
};

/// Over a rank's edges. Each is a seed at most once until its stars change. A doubtful star beside a sure one is
/// looked for again.
struct MarkSeeds {
    using Sums = double;
    const Holders* holders;
    const double* scales;
    LocalIndex* tried;  ///< its state when it last was a seed
    Index first;
    int round;
    double chance;
    Index* marks;  ///< if null, it only counts the edges that may be seeds

    KRYLITH_HD void operator()(Index edge, Sums& eligible) const {
        const Holders& own = holders[edge];
        const LocalIndex state = 1 + own.count + 3 * own.sure;
        const bool open = scales[edge] > 0 && (own.count < 2 || own.sure == 1) && tried[edge] != state;
        eligible += open ? 1 : 0;
        if (marks == nullptr) return;
        marks[edge] = open && (noise(round, first + edge) + 1) / 2 < chance ? 1 : 0;
        if (marks[edge] != 0) tried[edge] = state;
    }
};

/// Two stars share one edge at most. Keeping off the star that the seed has already leads straight to its other one.
struct SearchFromSeed {
    CsrView<double> zone;
    const Holders* holders;
    const LocalIndex* seeds;
    int limit;
    Star* found;

    struct OutsideStar {
        const Holders* holders;
        LocalIndex star;
        KRYLITH_HD bool operator()(LocalIndex edge) const { return star < 0 || !holders[edge].has(star); }
    };

    KRYLITH_HD void operator()(Index i, StarSearch& search) const {
        const Holders& own = holders[seeds[i]];
        search.find(zone, seeds[i], OutsideStar{holders, own.count > 0 ? own.stars[0] : -1}, limit, found[i]);
    }
};

struct CountFound {
    using Sums = double;
    const Star* found;
    KRYLITH_HD void operator()(Index i, Sums& count) const { count += found[i].quality.size > 0 ? 1 : 0; }
};

/// Over edges: how much is known of their ends. Doubtful stars count little, since a conductor always yields a few
/// more.
struct SumKnowledge {
    using Sums = double;
    const Holders* holders;
    KRYLITH_HD void operator()(Index edge, Sums& sum) const { sum += holders[edge].sure + 0.05 * holders[edge].count; }
};

/// The stars of earlier rounds, followed by those of this one.
struct Candidates {
    CsrView<double> kept;
    const StarQuality* kept_qualities;
    Index kept_count;
    const Star* found;

    [[nodiscard]] KRYLITH_HD const StarQuality& quality(Index i) const {
        return i < kept_count ? kept_qualities[i] : found[i - kept_count].quality;
    }
};

struct MarkCandidates {
    Candidates all;
    Index* marks;
    KRYLITH_HD void operator()(Index i) const { marks[i] = all.quality(i).size > 0 ? 1 : 0; }
};

struct GatherQualities {
    Candidates all;
    const LocalIndex* chosen;
    StarQuality* qualities;
    KRYLITH_HD void operator()(Index i) const { qualities[i] = all.quality(chosen[i]); }
};

/// In the units of the matrix. The kept stars have global columns.
struct CandidateRows {
    Candidates all;
    const LocalIndex* chosen;
    const LocalIndex* numbers;  ///< of the zone's edges
    const double* scales;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        const Index i = chosen[row];
        if (i < all.kept_count) {
            for (Index k = all.kept.offsets[i]; k < all.kept.offsets[i + 1]; ++k)
                emit(all.kept.columns[k], all.kept.values[k]);
            return;
        }
        const Star& star = all.found[i - all.kept_count];
        for (int j = 0; j < star.quality.size; ++j)
            emit(numbers[star.edges[j]], star.values[j] * scales[star.edges[j]]);
    }
};

struct SetToOne {
    double* values;
    KRYLITH_HD void operator()(Index k) const { values[k] = 1; }
};

/// Stars by the local columns of some matrix.
struct Rivals {
    const StarQuality* qualities;
    const LocalIndex* numbers;

    /// A set that is much larger than its rival surrounds several vertices.
    [[nodiscard]] KRYLITH_HD bool beats(Index one, Index other) const {
        const StarQuality& a = qualities[one];
        const StarQuality& b = qualities[other];
        if (a.error > 10 * b.error || b.error > 10 * a.error) return a.error < b.error;
        if (4 * a.size <= 3 * b.size || 4 * b.size <= 3 * a.size) return a.size < b.size;
        return a.contrast != b.contrast ? a.contrast > b.contrast : numbers[one] < numbers[other];
    }
};

/// Over stars. One that shares several edges with a better one is a repeat, or wrong.
struct DropBeaten {
    CsrView<double> overlaps;
    Rivals rivals;
    StarQuality* own;

    KRYLITH_HD void operator()(Index star) const {
        for (Index k = overlaps.offsets[star]; k < overlaps.offsets[star + 1]; ++k) {
            if (overlaps.values[k] > 1.5 && rivals.beats(overlaps.columns[k], star)) own[star].size = 0;
        }
    }
};

/// Over edges. Each keeps its two best stars.
struct ChooseHolders {
    /// On stretched elements a part of a star may pass for a whole one with a large mass term, but not this clearly.
    static constexpr double sure_contrast = 1000;
    CsrView<double> stars_of_edges;
    Rivals rivals;
    Holders* holders;

    KRYLITH_HD void operator()(Index edge) const {
        const LocalIndex* stars = stars_of_edges.columns;
        Index best = -1;
        Index second = -1;
        for (Index k = stars_of_edges.offsets[edge]; k < stars_of_edges.offsets[edge + 1]; ++k) {
            if (rivals.qualities[stars[k]].size == 0) continue;
            if (best < 0 || rivals.beats(stars[k], stars[best])) {
                second = best;
                best = k;
            } else if (second < 0 || rivals.beats(stars[k], stars[second])) {
                second = k;
            }
        }
        Holders made{};
        for (Index k = best; k >= 0 && made.count < 2; k = second) {
            made.stars[made.count] = rivals.numbers[stars[k]];
            made.values[made.count++] = stars_of_edges.values[k];
            made.sure += rivals.qualities[stars[k]].contrast >= sure_contrast ? 1 : 0;
        }
        holders[edge] = made;
    }
};

}  // namespace krylith::maxwell
