#include "device/cpu/pseudo_inverse.hpp"

#include <complex>

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

#include "core/scalar.hpp"
#include "device/cpu/blas_threads.hpp"

namespace krylith::cpu {

// By a rank-revealing QR factorisation, which is several times quicker than singular values.
template <class T>
std::vector<T> pseudo_inverse(std::vector<T> a, int n, double negligible) {
    std::vector<T> inverse(a.size(), T{0});
    for (Index i = 0; i < n; ++i) inverse[i + i * n] = 1;
    std::vector<int> order(n, 0);
    int rank = 0;
    const BlasThreads serial(1);
    if constexpr (is_complex<T>) {
        LAPACKE_zgelsy(LAPACK_COL_MAJOR, n, n, n, reinterpret_cast<std::complex<double>*>(a.data()), n,
                       reinterpret_cast<std::complex<double>*>(inverse.data()), n, order.data(), negligible, &rank);
    } else {
        LAPACKE_dgelsy(LAPACK_COL_MAJOR, n, n, n, a.data(), n, inverse.data(), n, order.data(), negligible, &rank);
    }
    return inverse;
}

#define INSTANTIATE(T) template std::vector<T> pseudo_inverse(std::vector<T>, int, double);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::cpu
