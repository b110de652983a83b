#pragma once

#include "precond/maxwell/star_search.hpp"

namespace krylith::maxwell {

/// Looks for the stars at both ends of a row that is drawn at random. Other matrices have sparse vectors of little
/// energy too, around a stiff part, but not two that meet in a single unknown.
struct SearchBothEnds {
    CsrView<double> zone;
    const double* scales;
    Index rows;
    Star* found;  ///< two for each sample

    struct Outside {
        const Star* star;
        KRYLITH_HD bool operator()(LocalIndex edge) const {
            for (int j = 0; star != nullptr && j < star->quality.size; ++j) {
                if (star->edges[j] == edge) return false;
            }
            return true;
        }
    };

    KRYLITH_HD void operator()(Index sample, StarSearch& search) const {
        const auto seed = static_cast<LocalIndex>(scramble(sample) % rows);
        Star* ends = found + 2 * sample;
        ends[1].quality.size = 0;  // by all threads alike
        if (scales[seed] == 0) return;
        for (int j = 0; j < 2; ++j) {
            search.find(zone, seed, Outside{j == 0 ? nullptr : ends}, few_members, ends[j]);
            if (ends[j].quality.size < 3) return;
        }
    }
};

/// Over samples.
struct CountEdges {
    struct Sums {
        double samples;
        double edges;
        double negative_quotients;
    };
    const Star* found;

    KRYLITH_HD void operator()(Index sample, Sums& sums) const {
        sums.samples += 1;
        const StarQuality& second = found[2 * sample + 1].quality;
        if (second.size < 3) return;
        sums.edges += 1;
        sums.negative_quotients += std::fmin(second.quotient, 0.0);
    }
};

}  // namespace krylith::maxwell
