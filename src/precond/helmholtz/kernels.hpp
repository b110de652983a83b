#pragma once

#include "linalg/distributed/emit_kernels.hpp"
#include "linalg/sell/stored_rows.hpp"

namespace krylith::helmholtz {

/// The part of a row's diagonal that the wave number has taken from it, or 0. On a grid in three dimensions it is
/// (k h)² / 6, since a row of the Laplacian sums to zero.
template <class T>
KRYLITH_HD double shift_of(T diagonal, T sum) {
    return diagonal != T{0} ? std::fmax(0.0, -real(sum / diagonal)) : 0;
}

template <class T>
struct MeasureShifts {
    struct Sums {
        double coupled;
        double shifted;
        double shifts;
        double squares;
    };
    StoredRows stored;
    const T* values;

    KRYLITH_HD void operator()(Index row, Sums& sums) const {
        const StoredRow entries = stored.entries(row);
        T diagonal = 0;
        T others = 0;
        for (Index k = 0; k < entries.width; ++k)
            (entries.column(k) == row ? diagonal : others) += values[entries.position(k)];
        if (others == T{0}) return;
        sums.coupled += 1;
        // Less may be rounding, and more leaves under four points to a wave.
        if (const double shift = shift_of(diagonal, diagonal + others); shift > 1e-5 && shift < 0.7) {
            sums.shifted += 1;
            sums.shifts += shift;
            sums.squares += shift * shift;
        }
    }
};

/// Over rows: the inverse of the diagonal that the row would have without its shift. Couplings of another phase, as in
/// a perfectly matched layer, take eigenvalues off the real axis, where only shorter steps damp.
template <class T>
struct UnshiftedWeights {
    CsrView<T> a;
    T* weights;

    KRYLITH_HD void operator()(Index row) const {
        T diagonal = 0;
        T sum = 0;
        for (Index k = a.offsets[row], end = a.offsets[row + 1]; k < end; ++k) {
            if (a.columns[k] == row) diagonal = a.values[k];
            sum += a.values[k];
        }
        const T weight = diagonal != T{0} ? T{1} / (diagonal * (1 + shift_of(diagonal, sum))) : T{0};
        double turned = 0;
        for (Index k = a.offsets[row], end = a.offsets[row + 1]; k < end && is_complex<T>; ++k)
            turned += std::fabs(imaginary(weight * a.values[k]));
        weights[row] = weight / (1 + 2.5 * turned);
    }
};

/// I - factor Re(W A)
template <class T>
struct SmoothingStep {
    CsrView<T> a;
    const T* weights;
    double factor;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        for (Index k = a.offsets[row], end = a.offsets[row + 1]; k < end; ++k)
            emit(a.columns[k], (a.columns[k] == row ? 1 : 0) - factor * real(weights[row] * a.values[k]));
    }
};

/// A pattern whose square tells how many neighbours two rows share, in units of the second's length. Those that touch
/// count a little more.
struct Neighbourhoods {
    const Index* offsets;
    const LocalIndex* columns;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        for (Index k = offsets[row], end = offsets[row + 1]; k < end; ++k)
            emit(columns[k], columns[k] == row ? 1.25 : 1);
    }
};

struct InverseRootsOfLengths {
    const Index* offsets;
    double* factors;
    KRYLITH_HD void operator()(Index row) const {
        factors[row] = 1 / std::sqrt(1 + static_cast<double>(offsets[row + 1] - offsets[row]));
    }
};

/// Ones for the largest entries of a row. Ties are broken at random, and alike for both ends of a coupling.
struct NearestRows {
    static constexpr int count = 15;  ///< which makes aggregates of about three points each way
    CsrView<double> nearness;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        const Index first = nearness.offsets[row];
        const Index end = nearness.offsets[row + 1];
        const auto key = [&](Index k) {
            const Index column = nearness.columns[k];
            return nearness.values[k] * (1 + 1e-3 * noise(row + column, row ^ column));
        };
        double largest[count] = {};
        for (Index k = first; k < end; ++k) {
            double sinking = key(k);
            for (double& held : largest) {
                const double lower = std::fmin(held, sinking);
                held = std::fmax(held, sinking);
                sinking = lower;
            }
        }
        for (Index k = first; k < end; ++k) {
            if (key(k) >= largest[count - 1]) emit(nearness.columns[k], 1);
        }
    }
};

template <class T>
struct RealRows {
    CsrView<double> a;
    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        for (Index k = a.offsets[row], end = a.offsets[row + 1]; k < end; ++k) emit(a.columns[k], T{a.values[k]});
    }
};

}  // namespace krylith::helmholtz
