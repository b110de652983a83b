#pragma once

#include "device/csr_view.hpp"
#include "device/kernel.hpp"

namespace krylith::maxwell {

/// In place, from the diagonal. A row of the identity is in no star.
struct UnitScales {
    const Index* offsets;
    double* scales;
    KRYLITH_HD void operator()(Index i) const {
        scales[i] = scales[i] > 0 && offsets[i + 1] - offsets[i] > 1 ? 1 / std::sqrt(scales[i]) : 0;
    }
};

/// The place of `value` in a rising list, or -1.
KRYLITH_HD Index place_in(const LocalIndex* list, Index count, LocalIndex value) {
    Index low = 0;
    for (Index high = count; low < high;) {
        const Index middle = (low + high) / 2;
        if (list[middle] < value) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < count && list[low] == value ? low : -1;
}

/// Over the zone's rows, whose columns are global.
struct LocaliseZone {
    CsrView<double> a;
    Index first;
    Index owned;
    Index ghosts;
    const LocalIndex* numbers;
    const double* scales;

    KRYLITH_HD void operator()(Index row) const {
        for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
            Index column = a.columns[k] - first;
            if (column < 0 || column >= owned) {
                const Index ghost = place_in(numbers + owned, ghosts, a.columns[k]);
                column = ghost < 0 ? -1 : owned + ghost;
            }
            const double scale = column < 0 ? 0 : scales[column];
            a.columns[k] = scale > 0 ? static_cast<LocalIndex>(column) : -1;
            a.values[k] *= scales[row] * scale;
        }
    }
};

}  // namespace krylith::maxwell
