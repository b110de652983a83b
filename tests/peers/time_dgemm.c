/* time_dgemm ORDER CALLS: a program that knows only BLAS multiplies pageable arrays, and checks the result. */

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

void dgemm_(const char* op_a, const char* op_b, const int* m, const int* n, const int* k, const double* alpha,
            const double* a, const int* lda, const double* b, const int* ldb, const double* beta, double* c,
            const int* ldc);

static double* filled(size_t count, size_t seed) {
    double* values = malloc(count * sizeof *values);
    if (values == NULL) {
        perror("time_dgemm");
        exit(1);
    }
#pragma omp parallel for
    for (size_t i = 0; i < count; ++i)
        values[i] = (double)(((i + seed) * (i + 7) * 0x9e3779b97f4a7c15U) >> 11U) / 0x1p53 - 0.5;
    return values;
}

/* The row vector x A. */
static double* times(const double* x, const double* a, size_t n) {
    double* y = filled(n, 0);
#pragma omp parallel for
    for (size_t j = 0; j < n; ++j) {
        double sum = 0;
        for (size_t i = 0; i < n; ++i) sum += x[i] * a[i + j * n];
        y[j] = sum;
    }
    return y;
}

int main(int count, char** words) {
    const int n = count == 3 ? atoi(words[1]) : 0;
    const int calls = count == 3 ? atoi(words[2]) : 0;
    if (n < 1 || calls < 2) {
        fputs("usage: time_dgemm ORDER CALLS, with at least two calls\n", stderr);
        return 2;
    }
    const size_t entries = (size_t)n * n;
    const double* a = filled(entries, 1);
    const double* b = filled(entries, 2);
    double* c = filled(entries, 3);
    const double one = 1;
    const double zero = 0;
    double first = 0;
    double best = HUGE_VAL;
    for (int call = 0; call < calls; ++call) {
        const double start = omp_get_wtime();
        dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &zero, c, &n);
        const double seconds = omp_get_wtime() - start;
        if (call == 0) first = seconds;
        if (call > 0 && seconds < best) best = seconds;
    }

    const double* x = filled(n, 4);
    const double* expected = times(times(x, a, n), b, n);
    const double* found = times(x, c, n);
    double error = 0;
    double size = 0;
    for (int j = 0; j < n; ++j) {
        error += fabs(found[j] - expected[j]);
        size += fabs(expected[j]);
    }
    printf("first call %.3f s, best later call %.3f s, %.1f TFLOP/s, error %.0e", first, best, 2e-12 * n * n * n / best,
           error / size);
    return error <= 1e-12 * size ? 0 : 1;
}
