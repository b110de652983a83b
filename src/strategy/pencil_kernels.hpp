#pragma once

#include "linalg/distributed/emit_kernels.hpp"

namespace krylith::pencil {

/// Finds the rows that stand for boundary conditions, whose unknowns are zero in every physical mode.
template <class T>
struct MarkBoundaryRows {
    struct Sums {
        double coupled;  ///< rows of A that have more than a diagonal
        double boundary;
        double with_mass;   ///< of those
        double penalties;   ///< of those
        double diagonals;   ///< the sum of the logarithms, over the coupled rows that have one
        double negative;    ///< among them
        double consistent;  ///< coupled rows whose mass is coupled too
        // The other rows that have a mass and only a diagonal, with the logarithms of their eigenvalues.
        double isolated;
        double logarithms;
        double squares;
    };
    const T* a_diagonal;
    const double* a_others;  ///< the norms off the diagonal
    const T* m_diagonal;
    const double* m_others;
    int a_exponent;
    int m_exponent;
    bool takes_isolated;
    double* free;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const T stiffness = times_power_of_two(a_diagonal[i], a_exponent);
        const T mass = times_power_of_two(m_diagonal[i], m_exponent);
        const double size = magnitude(a_diagonal[i]);
        const bool massless = mass == T{0} && m_others[i] == 0;
        // An assembly may add a 1 for each cell that shares the unknown.
        const bool counts_cells =
            m_others[i] > 0 && real(stiffness) <= 100 && stiffness == T{std::round(real(stiffness))};
        const bool alone = size > 0 && a_others[i] == 0 &&
                           (takes_isolated || massless || stiffness == T{1} || stiffness == mass || counts_cells);
        // A penalty in A alone is left where it is: its eigenvalue is out of the way, and it is exact at any weight.
        const bool penalty = a_others[i] > 0 && a_others[i] <= 1e-6 * size && m_others[i] <= 1e-6 * magnitude(mass) &&
                             magnitude(stiffness - mass) <= 1e-6 * magnitude(mass) && magnitude(mass) >= 1e6;
        free[i] = alone || penalty ? 0 : 1;
        if (alone || penalty) {
            sums.boundary += 1;
            sums.with_mass += massless ? 0 : 1;
            sums.penalties += penalty ? 1 : 0;
        } else if (a_others[i] > 0) {
            sums.coupled += 1;
            sums.diagonals += std::log(size > 0 ? size : a_others[i]);
            sums.negative += real(stiffness) < 0 ? 1 : 0;
            sums.consistent += m_others[i] > 0 ? 1 : 0;
        } else if (size > 0 && mass != T{0}) {
            const double logarithm = std::log(size / magnitude(m_diagonal[i]));
            sums.isolated += 1;
            sums.logarithms += logarithm;
            sums.squares += logarithm * logarithm;
        }
    }
};

/// What the rows of a mass matrix tell of its definiteness.
template <class T>
struct SurveyMass {
    struct Sums {
        double filled;
        double indefinite;
    };
    const T* diagonal;  ///< null if it is not known
    const double* others;

    KRYLITH_HD void operator()(Index i, Sums& sums) const {
        const double entry = diagonal != nullptr ? real(diagonal[i]) : 0;
        sums.filled += others[i] > 0 || (diagonal != nullptr && diagonal[i] != T{0}) ? 1 : 0;
        sums.indefinite += diagonal != nullptr && (entry < 0 || (entry == 0 && others[i] > 0)) ? 1 : 0;
    }
};

/// y = x + factor z
template <class T>
struct AddMultiple {
    const T* x;
    T factor;
    const T* z;
    T* y;
    KRYLITH_HD void operator()(Index i) const { y[i] = x[i] + factor * z[i]; }
};

/// A diagonal matrix, with 1 in each row or in those whose size is zero.
template <class T>
struct UnitRows {
    Index first;
    const double* sizes;  ///< may be null
    KRYLITH_HD void operator()(Index row, Emit<T>& emit) const {
        if (sizes == nullptr || sizes[row] == 0) emit(first + row, T{1});
    }
};

/// The real or the imaginary parts of a complex vector, to a real one or from it.
struct CopyParts {
    const double* from;
    int from_step;
    double* to;
    int to_step;
    KRYLITH_HD void operator()(Index i) const { to[i * to_step] = from[i * from_step]; }
};

}  // namespace krylith::pencil
