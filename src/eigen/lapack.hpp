#pragma once

// LAPACK for the projected eigenproblems.

#include <complex>

#include "core/errors.hpp"
#include "core/scalar.hpp"

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

namespace krylith {

inline std::complex<double>* standard(ComplexDouble* z) { return reinterpret_cast<std::complex<double>*>(z); }

inline void check_lapack(int status, int order) {
    if (status != 0) fail("LAPACK failed on a projected eigenproblem of order {} (status {})", order, status);
}

}  // namespace krylith
