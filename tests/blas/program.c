/* Calls nothing of BLAS but dgemm, so that --as-needed drops that library. Prints what it sees. */

#include <stdio.h>
#include <string.h>

void dgemm_(const char* op_a, const char* op_b, const int* m, const int* n, const int* k, const double* alpha,
            const double* a, const int* lda, const double* b, const int* ldb, const double* beta, double* c,
            const int* ldc);

void xerbla_(const char* routine, const int* argument) { printf("%.5s refuses argument %d\n", routine, *argument); }

static int has_loaded(const char* library) {
    char line[4096];
    int found = 0;
    FILE* maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) != NULL) found = found || strstr(line, library) != NULL;
    fclose(maps);
    return found;
}

static void multiply(int n, int lda) {
    enum { most = 40 * 40 };
    static double a[most];
    static double c[most];
    for (int i = 0; i < most; ++i) {
        a[i] = 2;
        c[i] = 1;
    }
    const double one = 1;
    dgemm_("N", "T", &n, &n, &n, &one, a, &lda, a, &n, &one, c, &n);
    printf("order %d gives %g%s%s\n", n, c[n * n - 1], has_loaded("libkrylith_blas_") ? ", with an engine" : "",
           has_loaded("libmpi") ? ", with MPI" : "");
}

int main(void) {
    multiply(5, 5);
    multiply(40, 39);
    multiply(40, 40);
    return 0;
}
