// A BLAS whose CBLAS product fails at call number FAILING_CALL. On the CPU, that is a device that fails halfway.

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

extern "C" void cblas_dgemm(int layout, int op_a, int op_b, int m, int n, int k, double alpha, const double* a, int lda,
                            const double* b, int ldb, double beta, double* c, int ldc) {
    static int calls = 0;
    if (++calls == std::atoi(std::getenv("FAILING_CALL"))) throw std::runtime_error("the device is full");
    reinterpret_cast<decltype(&cblas_dgemm)>(dlsym(RTLD_NEXT, "cblas_dgemm"))(layout, op_a, op_b, m, n, k, alpha, a,
                                                                              lda, b, ldb, beta, c, ldc);
}
