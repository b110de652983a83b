/* time_scalapack ORDER BLOCK CALLS: a program that knows only ScaLAPACK times pdgemm and pdgesv on the squarest grid,
 * and checks them with pdgemv. */

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

typedef const int* Int;
void Cblacs_get(int context, int what, int* value);
void Cblacs_gridinit(int* context, const char* order, int rows, int columns);
void Cblacs_gridinfo(int context, int* rows, int* columns, int* row, int* column);
int numroc_(Int length, Int block, Int place, Int first, Int parts);
double pdlange_(const char* norm, Int m, Int n, const double* a, Int ia, Int ja, Int da, double* work, size_t letters);
void pdgemv_(const char* op, Int m, Int n, const double* alpha, const double* a, Int ia, Int ja, Int da,
             const double* x, Int ix, Int jx, Int dx, Int x_step, const double* beta, double* y, Int iy, Int jy, Int dy,
             Int y_step);
void pdgemm_(const char* op_a, const char* op_b, Int m, Int n, Int k, const double* alpha, const double* a, Int ia,
             Int ja, Int da, const double* b, Int ib, Int jb, Int db, const double* beta, double* c, Int ic, Int jc,
             Int dc);
void pdgesv_(Int n, Int sides, double* a, Int ia, Int ja, Int da, int* pivots, double* b, Int ib, Int jb, Int db,
             int* info);

static const int one = 1;
static const int zero = 0;
static int n, block, context, rank, grid[2], place[2];

typedef struct {
    double* values;
    int descriptor[9];
} Matrix;
#define WHOLE(matrix) (matrix).values, &one, &one, (matrix).descriptor

static Matrix filled(int columns, size_t seed) {
    const int rows = numroc_(&n, &block, &place[0], &zero, &grid[0]);
    const size_t count = (size_t)rows * numroc_(&columns, &block, &place[1], &zero, &grid[1]);
    const Matrix matrix = {malloc((count + 1) * sizeof(double)),
                           {1, context, n, columns, block, block, 0, 0, rows > 0 ? rows : 1}};
    if (matrix.values == NULL) MPI_Abort(MPI_COMM_WORLD, 1);
    for (size_t i = 0; i < count; ++i) {
        size_t bits = (i + (seed << 56U) + ((size_t)rank << 36U)) * 0x9e3779b97f4a7c15U;
        bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
        matrix.values[i] = (double)((bits ^ (bits >> 27U)) * 0x94d049bb133111ebU >> 11U) / 0x1p53 - 0.5;
    }
    return matrix;
}

/* y = A x + beta y. Gives the norm of y. */
static double apply(Matrix a, Matrix x, double beta, Matrix y) {
    const double alpha = 1;
    pdgemv_("N", &n, &n, &alpha, WHOLE(a), WHOLE(x), &one, &beta, WHOLE(y), &one);
    return pdlange_("F", &n, &one, WHOLE(y), NULL, 1);
}

static double now(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime();
}

int main(int count, char** words) {
    if (count != 4 || (n = atoi(words[1])) < 1 || (block = atoi(words[2])) < 1) {
        fputs("usage: time_scalapack ORDER BLOCK CALLS\n", stderr);
        return 2;
    }
    int ranks = 0;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int rows = (int)sqrt(ranks);
    while (ranks % rows != 0) --rows;
    Cblacs_get(0, 0, &context);
    Cblacs_gridinit(&context, "R", rows, ranks / rows);
    Cblacs_gridinfo(context, &grid[0], &grid[1], &place[0], &place[1]);

    const Matrix a = filled(n, 1);
    const Matrix b = filled(n, 2);
    int* pivots = malloc(((size_t)n + block) * sizeof(int));
    int failed = 0;
    for (int call = 0; call < atoi(words[3]); ++call) {
        const double alpha = 1;
        const double beta = 0;
        const Matrix c = filled(n, 3);
        const Matrix x = filled(1, 4);
        const Matrix y = filled(1, 5);
        const Matrix z = filled(1, 6);
        double start = now();
        pdgemm_("N", "N", &n, &n, &n, &alpha, WHOLE(a), WHOLE(b), &beta, WHOLE(c));
        const double product_seconds = now() - start;
        apply(b, x, 0, y);
        const double size = apply(a, y, 0, z);
        const double error = apply(c, x, -1, z) / size;
        free(c.values);

        const Matrix factors = filled(n, 1);
        const Matrix side = filled(1, 4);
        int info = 0;
        start = now();
        pdgesv_(&n, &one, WHOLE(factors), pivots, WHOLE(x), &info);
        const double solve_seconds = now() - start;
        const double residual = apply(a, x, -1, side) / apply(a, x, 0, y);
        free(factors.values);
        if (rank == 0) {
            printf("pdgemm %.3f s, error %.0e; pdgesv %.3f s, residual %.0e\n", product_seconds, error, solve_seconds,
                   residual);
        }
        failed = failed || info != 0 || !(error < 1e-12 && residual < 1e-6);
    }
    MPI_Finalize();
    return failed;
}
