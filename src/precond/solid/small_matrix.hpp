#pragma once

// Dense matrices as large as a node of a solid or of its coarse levels, for one thread.

#include "core/scalar.hpp"

namespace krylith::solid {

/// The most unknowns of a node, and the most near-null vectors.
inline constexpr int widest = 6;

template <class T>
struct SmallMatrix {
    T of[widest * widest];

    KRYLITH_HD T& operator()(int i, int j) { return of[i * widest + j]; }
    KRYLITH_HD const T& operator()(int i, int j) const { return of[i * widest + j]; }

    /// By Gauss and Jordan. An unknown whose pivot falls below that part of its diagonal depends on the earlier ones,
    /// and is left out.
    KRYLITH_HD void invert(int n, double negligible) {
        SmallMatrix& m = *this;
        double floors[widest] = {};
        for (int p = 0; p < n; ++p) floors[p] = negligible * magnitude(m(p, p));
        for (int p = 0; p < n; ++p) {
            const T inverse = magnitude(m(p, p)) > floors[p] ? T{1} / m(p, p) : T{0};
            m(p, p) = 1;
            for (int j = 0; j < n; ++j) m(p, j) = m(p, j) * inverse;
            for (int i = 0; i < n; ++i) {
                if (i == p) continue;
                const T factor = m(i, p);
                m(i, p) = 0;
                for (int j = 0; j < n; ++j) m(i, j) -= factor * m(p, j);
            }
        }
    }

    /// Replaces the upper half of a semidefinite matrix by its Cholesky factor, and the rest by zeros. An unknown that
    /// depends on the earlier ones gets a row of zeros.
    KRYLITH_HD void factor(int n, double negligible) {
        SmallMatrix& m = *this;
        for (int p = 0; p < n; ++p) {
            const double floor = negligible * real(m(p, p));
            for (int i = 0; i < p; ++i) {
                for (int j = p; j < n; ++j) m(p, j) -= conjugate(m(i, p)) * m(i, j);
            }
            const double scale = real(m(p, p)) > floor ? 1 / std::sqrt(real(m(p, p))) : 0;
            for (int j = 0; j < n; ++j) m(p, j) = j < p ? T{0} : m(p, j) * scale;
        }
    }

    /// row ← row R⁻ᴴ, for such a factor.
    KRYLITH_HD void divide_by_adjoint(int n, T* row) const {
        const SmallMatrix& r = *this;
        for (int i = n - 1; i >= 0; --i) {
            for (int j = i + 1; j < n; ++j) row[i] -= row[j] * conjugate(r(i, j));
            row[i] = real(r(i, i)) > 0 ? row[i] / real(r(i, i)) : T{0};
        }
    }

    /// row ← row R⁻¹
    KRYLITH_HD void divide(int n, T* row) const {
        const SmallMatrix& r = *this;
        for (int j = 0; j < n; ++j) {
            for (int i = 0; i < j; ++i) row[j] -= row[i] * r(i, j);
            row[j] = real(r(j, j)) > 0 ? row[j] / real(r(j, j)) : T{0};
        }
    }
};

}  // namespace krylith::solid
