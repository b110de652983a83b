#pragma once

// Where a sweep departs from the grid's weights.

#include "precond/amg/coarsening_kernels.hpp"

namespace krylith::amg {

/// Over the rows of a Hermitian level. Only a graph without triangles, such as a seven-point stencil's, comes near
/// Gershgorin's bound. A row with more strong couplings than that gets nearly the largest weight that is sure to damp.
template <class S>
struct RaiseWeightsOfLongRows {
    StoredRows rows;
    const S* values;
    S* weights;

    KRYLITH_HD void operator()(Index row) const {
        double others = 0;
        double largest = 0;
        rows.entries(row).each(values, [&](int /*k*/, LocalIndex column, S value) {
            const double size = column != row ? magnitude(widen(value)) : 0;
            others += size;
            raise_to(largest, size);
        });
        if (others > 6.5 * largest) weights[row] = static_cast<S>(1.97 / sweep_damping * widen(weights[row]));
    }
};

/// Replaces a level's diagonal d by weights for several sweeps. Under convection a coarse level loses its upwinding:
/// with other entries that add up to s > d in size, it has eigenvalues near d ± i s. A weight above 2 d / s² amplifies
/// those, which a method can mend after one sweep but not after two.
template <class T>
struct WeightsUnderConvection {
    const T* weights;  ///< the grid's
    T* diagonal;

    KRYLITH_HD void operator()(Index row) const {
        const double weight = magnitude(weights[row]);
        const double size = magnitude(diagonal[row]);
        const double bound = weight > 0 ? 1.6 * size / squared(sweep_damping / weight - size) : 0;
        diagonal[row] = bound < weight ? bound / weight * weights[row] : weights[row];
    }
};

}  // namespace krylith::amg
