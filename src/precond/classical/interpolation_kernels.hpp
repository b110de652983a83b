#pragma once

#include "linalg/distributed/emit_kernels.hpp"
#include "precond/classical/largest.hpp"

namespace krylith::classical {

inline constexpr int most_interpolation_points = 4;

/// Each unknown's value from the coarse ones on which it depends directly. A fine unknown that also depends on other
/// fine ones keeps the mean of those couplings back, for the one that asks.
struct DirectRows {
    CsrView<double> graph;
    const LocalIndex* numbers;  ///< of the coarse unknowns among the columns, and else -1

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        if (numbers[row] >= 0) return emit(numbers[row], 1);
        const Index first = graph.offsets[row];
        const Index end = graph.offsets[row + 1];
        double to_coarse = 0;
        double to_fine = 0;
        int fine_count = 0;
        for (Index k = first; k < end && emit.columns != nullptr; ++k) {
            const bool is_fine = numbers[graph.columns[k]] < 0;
            to_coarse += is_fine ? 0 : graph.values[k];
            to_fine += is_fine ? graph.values[k] : 0;
            fine_count += is_fine ? 1 : 0;
        }
        const double total = to_coarse + (fine_count > 0 ? to_fine / fine_count : 0);
        for (Index k = first; k < end; ++k) {
            const LocalIndex number = numbers[graph.columns[k]];
            if (number >= 0) emit(number, total > 0 ? graph.values[k] / total : 0);
        }
    }
};

/// Over coarse unknowns, which a product then passes over.
struct ClearRows {
    CsrView<double> graph;
    const LocalIndex* rows;

    KRYLITH_HD void operator()(Index i) const {
        for (Index k = graph.offsets[rows[i]], end = graph.offsets[rows[i] + 1]; k < end; ++k) graph.values[k] = 0;
    }
};

/// The largest weights of each row, scaled to its share.
template <class T>
struct TruncatedRows {
    CsrView<double> weights;
    const LocalIndex* numbers;
    const double* shares;
    const double* units;  ///< may be null
    int most_points;

    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        constexpr double fraction = 0.15;  // of the largest, below which a weight is dropped anyway
        const double unit = units != nullptr ? units[row] : 1;
        if (numbers[row] >= 0) return emit(numbers[row], T{unit});
        const Index first = weights.offsets[row];
        Largest<most_interpolation_points> kept(most_points);
        double cut = 0;
        for (Index k = first, end = weights.offsets[row + 1]; k < end; ++k) {
            if (!(weights.values[k] > cut)) continue;
            kept.offer(k - first, weights.values[k]);
            raise_to(cut, fraction * weights.values[k]);
        }
        double sum = 0;
        for (int j = 0; j < kept.count; ++j) sum += kept.sizes[j] > cut ? kept.sizes[j] : 0;
        for (int j = 0; j < kept.count; ++j) {
            if (kept.sizes[j] > cut)
                emit(weights.columns[first + kept.places[j]], T{unit * shares[row] * (kept.sizes[j] / sum)});
        }
    }
};

}  // namespace krylith::classical
