#pragma once

// Estimates of the eigenvalues of M A, for a set-up. They are collective, and wait only at their end.

#include <functional>

#include "linalg/distributed/workers.hpp"

namespace krylith {

/// y = A x, on this rank's rows in device memory.
template <Scalar S>
using Map = std::function<void(const S* x, S* y)>;

/// Both lie inside the spectrum.
struct RitzRange {
    double least = 0;
    double greatest = 0;
};

/// For Hermitian A and M, where M is definite.
template <Scalar S>
RitzRange lanczos(const Workers& workers, RowRange rows, const Map<S>& a, const Map<S>& m, int steps);

/// The spectral radius for any A and M, by the power method. Ten steps fall short by a tenth or so.
template <Scalar S>
double power_method(const Workers& workers, RowRange rows, const Map<S>& a, const Map<S>& m, int steps);

}  // namespace krylith
