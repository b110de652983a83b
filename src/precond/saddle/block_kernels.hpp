#pragma once

#include "device/csr_view.hpp"
#include "precond/saddle/role.hpp"

namespace krylith::saddle {

/// Zeros, which mark fixed rows, give 1.
template <class X>
struct InvertSizes {
    const X* values;
    double* inverses;
    KRYLITH_HD void operator()(Index i) const { inverses[i] = magnitude(values[i]) > 0 ? 1 / magnitude(values[i]) : 1; }
};

struct InvertFactors {
    const double* factors;
    double* inverses;
    KRYLITH_HD void operator()(Index i) const { inverses[i] = factors[i] != 0 ? 1 / factors[i] : 1; }
};

/// Of the values that are not zero.
template <class X>
struct SumLogarithms {
    struct Sums {
        double count;
        double logarithms;  ///< to base 2
        double squares;     ///< of those
        double signs;
    };
    const X* values;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        if (magnitude(values[i]) == 0) return;
        const double logarithm = std::log2(magnitude(values[i]));
        sums.count += 1;
        sums.logarithms += logarithm;
        sums.squares += logarithm * logarithm;
        sums.signs += sign_of(values[i]);
    }
};

struct ProbePair {
    double x;
    double y;
};

/// xᴴ F y - conj(yᴴ F x), for random x and y, is zero only if F is Hermitian.
template <class T>
struct SurveyRows {
    struct Sums {
        double asymmetry;
        double balanced;
        double leak;
        double unsound;
        double out_of_range;
    };
    CsrView<T> f;
    const ProbePair* probes;  ///< with ghosts

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        T diagonal = 0;
        T total = 0;
        T with_x = 0;
        T with_y = 0;
        for (Index k = f.offsets[i], end = f.offsets[i + 1]; k < end; ++k) {
            const Index j = f.columns[k];
            const T value = f.values[k];
            if (j == i) diagonal = value;
            total += value;
            with_x += value * probes[j].x;
            with_y += value * probes[j].y;
        }
        const T difference = probes[i].x * with_y - probes[i].y * conjugate(with_x);
        const double size = magnitude(diagonal);
        sums.asymmetry += real(difference) + imaginary(difference);
        sums.balanced += magnitude(total) < 0.05 * size ? 1 : 0;
        sums.leak += magnitude(total) < size ? magnitude(total) / size : 1;
        sums.unsound += sign_of(diagonal) > 0 ? 0 : 1;
        sums.out_of_range += size > 1e25 || (size > 0 && size < 1e-25) ? 1 : 0;
    }
};

template <class T>
struct FillProbes {
    const T* diagonal;
    Index first_row;
    ProbePair* probes;
    KRYLITH_HD void operator()(Index i) const {
        const double scale = magnitude(diagonal[i]) > 0 ? 1 / std::sqrt(magnitude(diagonal[i])) : 0;
        probes[i] = {scale * noise(1, first_row + i), scale * noise(2, first_row + i)};
    }
};

/// A row's share is what it adds to the diagonal of the Schur complement, in units of that diagonal.
template <class T>
struct SurveyGradient {
    struct Sums {
        double touching;
        double balanced;
        double faint;
    };
    CsrView<T> g;
    const double* inverse_diagonal;
    const double* schur_diagonal;  ///< with ghosts
    double faint_share;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        T total = 0;
        double sizes = 0;
        double share = 0;
        for (Index k = g.offsets[i]; k < g.offsets[i + 1]; ++k) {
            total += g.values[k];
            sizes += magnitude(g.values[k]);
            const double whole = schur_diagonal[g.columns[k]];
            share += whole > 0 ? squared(g.values[k]) * inverse_diagonal[i] / whole : 0;
        }
        // Between two constant pressures it is faint on any face that lies along the velocity.
        sums.faint += g.offsets[i + 1] - g.offsets[i] > 2 && share > rounding && share < faint_share ? 1 : 0;
        sums.touching += sizes > 0 ? 1 : 0;
        sums.balanced += magnitude(total) < 0.05 * sizes ? 1 : 0;
    }
};

/// Over constraints: the factor that makes a row of B like that of Gᴴ. Where C matters, it gives the sign, since a
/// stabilisation along streamlines can outweigh the divergence in B and G.
template <class T>
struct CompareWithAdjoint {
    struct Sums {
        double unlike;
        double inexact;
        double stabilised;
        double coupled_share;
        double fill;
    };
    CsrView<T> b;
    const T* adjoint;                ///< the entries of Gᴴ in the places of B's
    const double* inverse_diagonal;  ///< of F, with ghosts
    const T* c_diagonal;
    double* factors;
    double* schur_diagonal;

    KRYLITH_HD void operator()(Index j, Sums& sums) const {
        double of_b = 0;
        double of_g = 0;
        double overlap = 0;
        for (Index k = b.offsets[j]; k < b.offsets[j + 1]; ++k) {
            const double weight = inverse_diagonal[b.columns[k]];
            of_b += weight * squared(b.values[k]);
            of_g += weight * squared(adjoint[k]);
            overlap += weight * real(b.values[k] * conjugate(adjoint[k]));
        }
        const double both = std::sqrt(of_b) * std::sqrt(of_g);
        const double own = magnitude(c_diagonal[j]);
        const bool exact = std::fabs(overlap) >= (1 - exactly) * both;
        const bool stabilised = own > 0.01 * both;
        const int sign = stabilised ? -sign_of(c_diagonal[j]) : overlap < 0 ? -1 : 1;
        const double size = both > 0 ? std::sqrt(of_g) / std::sqrt(of_b) : 0;
        const auto length = static_cast<double>(b.offsets[j + 1] - b.offsets[j]);
        factors[j] = sign * size;
        schur_diagonal[j] = of_g + size * own;
        sums.unlike += of_b > 0 && !stabilised && !(std::fabs(overlap) > 0.3 * both) ? 1 : 0;
        sums.inexact += exact && sign * overlap >= 0 ? 0 : 1;
        sums.stabilised += stabilised ? 1 : 0;
        sums.coupled_share += both > 0 ? both / (both + own) : 0;
        sums.fill += length * length;
    }
};

/// Gives the usual factor to the rows that have none, or to all, and goes over to the constraints' own unit.
template <class T>
struct SettleFactors {
    const T* c_diagonal;
    double usual;
    bool uniform;
    double unit;
    double* factors;
    double* schur_diagonal;

    KRYLITH_HD void operator()(Index j) const {
        if (factors[j] == 0) schur_diagonal[j] = magnitude(usual * c_diagonal[j]);
        factors[j] = unit * (uniform || factors[j] == 0 ? usual : factors[j]);
        schur_diagonal[j] *= unit * unit;
    }
};

template <class T>
struct ScaleDiagonal {
    CsrView<T> a;
    double factor;
    KRYLITH_HD void operator()(Index i) const {
        for (Index k = a.offsets[i]; k < a.offsets[i + 1]; ++k) {
            if (a.columns[k] == i) a.values[k] = factor * a.values[k];
        }
    }
};

}  // namespace krylith::saddle
