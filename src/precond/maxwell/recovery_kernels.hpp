#pragma once

#include "precond/maxwell/stars_kernels.hpp"

namespace krylith::maxwell {

/// Over stars: for each neighbour, what this star's factor must be, relative to that one's, for the two to cancel on
/// the edge that they share.
struct LinkRows {
    CsrView<double> stars;
    const Holders* holders;
    Index first;

    KRYLITH_HD void operator()(Index star, Emit<double>& emit) const {
        for (Index k = stars.offsets[star]; k < stars.offsets[star + 1]; ++k) {
            const Holders& edge = holders[stars.columns[k]];
            if (edge.count < 2 || !edge.has(first + star)) continue;
            const int other = edge.stars[0] == first + star ? 1 : 0;
            emit(edge.stars[other], -edge.values[other] / edge.values[1 - other]);
        }
    }
};

/// A star's factor, and the path of links by which it came.
struct Factor {
    double value;
    double path_error;
    double own_error;
    Index root;  ///< the star where that path starts
};

/// The errors get a random part, so that no two paths are equally good.
struct StartFactors {
    const StarQuality* qualities;
    Index first;
    Factor* factors;

    KRYLITH_HD void operator()(Index star) const {
        factors[star] = {1, 0, std::fmax(qualities[star].error, 1e-12) * (1.5 + noise(0, first + star) / 2),
                         first + star};
    }
};

/// A round of Bellman and Ford's search for the paths of least error from the first star of each connected part. The
/// air then never takes its factors through a conductor, where stars are inexact. Small gains are not followed up.
struct SpreadFactors {
    CsrView<double> links;
    const Factor* before;
    Factor* after;

    KRYLITH_HD void operator()(Index star) const {
        Factor own = before[star];
        for (Index k = links.offsets[star]; k < links.offsets[star + 1]; ++k) {
            const Factor& other = before[links.columns[k]];
            const double step = own.own_error + other.own_error;
            if (other.root < own.root || (other.root == own.root && other.path_error + 8 * step < own.path_error)) {
                own = {links.values[k] * other.value, other.path_error + step, own.own_error, other.root};
            }
        }
        after[star] = own;
    }
};

struct CountChanges {
    using Sums = double;
    const Factor* before;
    const Factor* after;
    KRYLITH_HD void operator()(Index i, Sums& count) const {
        count += before[i].root != after[i].root || before[i].path_error != after[i].path_error ? 1 : 0;
    }
};

/// Evens out what the errors have summed to where two paths meet.
struct SmoothFactors {
    CsrView<double> links;
    const Factor* before;
    Factor* after;

    KRYLITH_HD void operator()(Index star) const {
        Factor own = before[star];
        double sum = own.value;
        double weights = 1;
        for (Index k = links.offsets[star]; k < links.offsets[star + 1]; ++k) {
            const Factor& other = before[links.columns[k]];
            const double proposed = links.values[k] * other.value;
            const double weight =
                proposed * own.value > 0 ? squared(2 * own.own_error / (own.own_error + other.own_error)) : 0;
            sum += weight * proposed;
            weights += weight;
        }
        own.value = sum / weights;
        after[star] = own;
    }
};

/// Over stars: how many have values of one size in the user's units, as far as their errors tell.
struct CountEvenStars {
    struct Sums {
        double even;
        double uneven;
    };
    CsrView<double> stars;
    const StarQuality* qualities;
    const double* units;

    KRYLITH_HD void operator()(Index star, Sums& sums) const {
        if (qualities[star].size == 0) return;
        double least = HUGE_VAL;
        double most = 0;
        for (Index k = stars.offsets[star]; k < stars.offsets[star + 1]; ++k) {
            const double size = std::fabs(stars.values[k]) * (units != nullptr ? units[stars.columns[k]] : 1);
            least = std::fmin(least, size);
            raise_to(most, size);
        }
        const double error = qualities[star].error;
        (most - least <= (error / 10 + 1e-7) * most ? sums.even : sums.uneven) += 1 / (error + 1e-3);
    }
};

/// The stars of each edge, with their values there.
struct HolderRows {
    const Holders* holders;
    KRYLITH_HD void operator()(Index edge, Emit<double>& emit) const {
        for (int j = 0; j < holders[edge].count; ++j) emit(holders[edge].stars[j], holders[edge].values[j]);
    }
};

/// Over edges. Makes their two entries opposite, trusting the more exact star, and puts them in the user's units.
struct BalanceEdges {
    CsrView<double> gradient;
    const Factor* factors;
    bool even;
    const double* units;

    KRYLITH_HD void operator()(Index edge) const {
        const Index first = gradient.offsets[edge];
        const Index end = gradient.offsets[edge + 1];
        double sum = 0;
        double weights = 0;
        for (Index k = first; k < end; ++k) {
            const Factor& factor = factors[gradient.columns[k]];
            const double weight = 1 / squared(factor.own_error);
            sum += (k == first ? weight : -weight) * factor.value * gradient.values[k];
            weights += weight;
        }
        for (Index k = first; k < end; ++k) {
            const double value = even ? std::copysign(1.0, sum) : sum / weights * (units != nullptr ? units[edge] : 1);
            gradient.values[k] = k == first ? value : -value;
        }
    }
};

}  // namespace krylith::maxwell
