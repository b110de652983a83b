#pragma once

#include "linalg/distributed/emit_kernels.hpp"

namespace krylith::classical {

/// A matrix as coarsening reads it: in the units in which its smooth vectors are constant, and a component at a time.
template <class T>
struct Couplings {
    CsrView<T> a;
    const double* units;  ///< for each column; null for ones
    const T* components;  ///< a label for each column; null if there is one component
    Index hub_length;     ///< a longer row is never walked

    [[nodiscard]] KRYLITH_HD bool is_hub(Index row) const { return a.offsets[row + 1] - a.offsets[row] > hub_length; }

    [[nodiscard]] KRYLITH_HD T value(Index row, Index k) const {
        const LocalIndex column = a.columns[k];
        if (components != nullptr && !(components[column] == components[row])) return T{0};
        return units != nullptr ? a.values[k] * units[column] : a.values[k];
    }
};

/// What tells the strong couplings of a row from the others.
template <class T>
struct Threshold {
    T direction;  ///< the conjugate of the diagonal, at unit size
    double cut;   ///< infinite if none is strong

    /// Positive for a coupling that opposes the diagonal, as those of an M-matrix do.
    [[nodiscard]] KRYLITH_HD double pull(T value) const { return -real(value * direction); }
    /// At least one for a strong coupling.
    [[nodiscard]] KRYLITH_HD double weight(T value) const { return pull(value) / cut; }
};

/// Stands for the share of a row that has to stay on the coarse grid.
inline constexpr double never_interpolated = -1;

/// Over rows. A row's share is the part of its neighbours' common value that it takes in a smooth vector: one where the
/// row sums to zero, and less beside a fixed value or under a mass term.
template <class T>
struct MeasureRows {
    Couplings<T> couplings;
    const T* diagonal;
    double strength;
    Threshold<T>* thresholds;
    double* shares;

    KRYLITH_HD void operator()(Index row) const {
        // The smoother alone solves for a row with a smaller share.
        constexpr double least_share = 0.1;
        const CsrView<T>& a = couplings.a;
        const double size = magnitude(diagonal[row]);
        Threshold<T> threshold{size > 0 ? conjugate(diagonal[row]) / size : T{0}, HUGE_VAL};
        double share = 0;
        if (couplings.is_hub(row) || (size == 0 && a.offsets[row + 1] - a.offsets[row] > 1)) {
            share = never_interpolated;
        } else {
            double sum = 0;
            double pulls = 0;
            double largest = 0;
            for (Index k = a.offsets[row], end = a.offsets[row + 1]; k < end; ++k) {
                const double pull = threshold.pull(couplings.value(row, k));
                sum -= pull;
                pulls += pull > 0 ? pull : 0;
                raise_to(largest, pull);
            }
            if (pulls > 0) share = pulls / (pulls + (sum > 0 ? sum : 0));
            if (share >= least_share) threshold.cut = strength * largest;
        }
        thresholds[row] = threshold;
        shares[row] = share;
    }
};

/// The weights of the strong couplings.
template <class T>
struct StrongRows {
    Couplings<T> couplings;
    const Threshold<T>* thresholds;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        const Threshold<T> threshold = thresholds[row];
        if (threshold.cut == HUGE_VAL) return;
        for (Index k = couplings.a.offsets[row], end = couplings.a.offsets[row + 1]; k < end; ++k) {
            const double weight = threshold.weight(couplings.value(row, k));
            if (weight >= 1) emit(couplings.a.columns[k], weight);
        }
    }
};

/// Over the rows of the transpose: how many others depend strongly on each unknown. A hub gets -1.
template <class T>
struct CountDependants {
    Couplings<T> transpose;          ///< without units
    const Threshold<T>* thresholds;  ///< of the matrix itself, for each of the transpose's columns
    const double* units;             ///< likewise, for this rank's rows; may be null
    double least_weight;
    int* counts;

    KRYLITH_HD void operator()(Index row) const {
        int count = -1;
        if (!transpose.is_hub(row)) {
            const CsrView<T>& a = transpose.a;
            const double unit = units != nullptr ? units[row] : 1;
            count = 0;
            for (Index k = a.offsets[row], end = a.offsets[row + 1]; k < end; ++k)
                count += thresholds[a.columns[k]].weight(transpose.value(row, k) * unit) >= least_weight ? 1 : 0;
        }
        counts[row] = count;
    }
};

}  // namespace krylith::classical
