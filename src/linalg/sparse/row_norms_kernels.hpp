#pragma once

#include "device/atomics.hpp"
#include "linalg/sell/stored_rows.hpp"

namespace krylith {

/// The weights go on with those of the ghosts.
template <class T>
struct OffDiagonalNorms {
    StoredRows stored;
    const T* values;
    const double* weights;
    double* norms;

    [[nodiscard]] KRYLITH_HD T weighted(LocalIndex column, T value) const {
        return weights != nullptr ? value * weights[column] : value;
    }

    KRYLITH_HD void operator()(Index row) const {
        const StoredRow entries = stored.entries(row);
        double sum = 0;
        entries.each(values, [&](int, LocalIndex column, T value) {
            const double square = squared(weighted(column, value));
            sum += column != entries.row ? square : 0;
        });
        double norm = std::sqrt(sum);
        if (!(sum > 1e-280 && sum < 1e280)) {  // the squares may have left the range of a double
            norm = 0;
            for (Index k = 0; k < entries.width; ++k) {
                if (const LocalIndex column = entries.column(k); column != row)
                    norm = std::hypot(norm, magnitude(weighted(column, values[entries.position(k)])));
            }
        }
        norms[row] = norm;
    }
};

/// Noise with a mean square of 1, times the weights if there are any.
template <class T>
struct WeightedNoise {
    const double* weights;
    Index first_row;
    std::uint64_t seed;
    T* z;

    KRYLITH_HD void operator()(Index i) const {
        z[i] = std::sqrt(3.0) * noise(seed, first_row + i) * (weights != nullptr ? weights[i] : 1);
    }
};

/// Adds the square of share (A z - diagonal z) to that of each norm.
template <class T>
struct AddProbe {
    const T* z;
    const T* product;
    const T* diagonal;
    double share;
    double* norms;

    KRYLITH_HD void operator()(Index i) const {
        norms[i] = std::hypot(norms[i], share * magnitude(product[i] - diagonal[i] * z[i]));
    }
};

/// The maxima go on with those of the ghosts.
template <class T>
struct RaiseColumnMaxima {
    StoredRows stored;
    const T* values;
    const double* weights;
    double* maxima;

    KRYLITH_HD void operator()(Index row) const {
        const double weight = weights[row];
        stored.entries(row).each(
            values, [&](int, LocalIndex column, T value) { raise_shared(maxima + column, magnitude(value) * weight); });
    }
};

/// Over what other ranks have found for this one's columns.
struct MergeMaxima {
    const double* arrived;
    const LocalIndex* columns;
    double* maxima;

    KRYLITH_HD void operator()(Index k) const { raise_shared(maxima + columns[k], arrived[k]); }
};

}  // namespace krylith
