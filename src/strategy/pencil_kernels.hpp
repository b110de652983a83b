#pragma once

#include "linalg/distributed/emit_kernels.hpp"

namespace krylith::pencil {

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
