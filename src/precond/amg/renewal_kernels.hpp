#pragma once

// What coarsening_kernels.hpp finds from CSR rows, for matrices that are stored already.

#include "linalg/sparse/row_survey_kernels.hpp"
#include "precond/amg/coarsening_kernels.hpp"

namespace krylith::amg {

template <class T>
struct StoredSweepWeights {
    StoredRows stored;
    const T* values;
    const double* noise_floor;  ///< may be null
    T* weights;

    KRYLITH_HD void operator()(Index row) const {
        const RowTotals<T> totals(stored.entries(row), values);
        weights[row] = sweep_weight(totals.diagonal, totals.others, noise_floor != nullptr ? noise_floor[row] : 0);
    }
};

template <class S>
struct StoredNoiseFloor {
    StoredRows restriction;
    const S* values;
    FineNoise<Wide<S>> noise;
    double* floor;

    KRYLITH_HD void operator()(Index row) const {
        const StoredRow entries = restriction.entries(row);
        double sum = 0;
        for (Index k = 0; k < entries.width; ++k) {
            const double share = squared(values[entries.position(k)]);
            if (share > 0) sum += share * noise(entries.column(k));
        }
        floor[row] = sum;
    }
};

}  // namespace krylith::amg
