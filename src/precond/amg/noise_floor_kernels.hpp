#pragma once

#include "linalg/sell/stored_matrix.hpp"

namespace krylith::amg {

/// Over a grid's rows and ghosts: the rounding in each, or 0 for a ghost.
template <class T>
struct RoundingOfRows {
    Index owned;
    const T* weights;
    const double* floor;  ///< may be null
    double* rounding;

    KRYLITH_HD void operator()(Index i) const {
        const bool counts = i < owned && weights[i] != T{0};
        rounding[i] = counts ? 16 * epsilon<T> / magnitude(weights[i]) + (floor != nullptr ? floor[i] : 0) : 0;
    }
};

/// Over coarse rows.
template <class S>
struct RestrictRounding {
    StoredMatrix<S> restriction;
    const double* rounding;
    double* floor;

    KRYLITH_HD void operator()(Index row) const {
        constexpr int count = 8;
        const StoredRow entries = restriction.rows.entries(row);
        double sum = 0;
        for (int first = 0; first < entries.width; first += count) {
            const EntryBatch<S, count> batch(entries, restriction.values, first);
            KRYLITH_UNROLL
            for (int k = 0; k < count; ++k) sum += squared(batch.values[k]) * rounding[batch.columns[k]];
        }
        floor[row] = sum;
    }
};

}  // namespace krylith::amg
