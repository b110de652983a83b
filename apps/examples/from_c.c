/* Solves -u'' = 2 on (0, 1) with u = 0 at both ends, whose solution is t (1 - t). Each rank has 100 of the points.
 *
 *     mpicc from_c.c $(pkg-config --cflags --libs krylith) && mpirun -n 2 ./a.out
 */

#include <krylith/krylith.h>
#include <stdio.h>

enum { ROWS = 100 };

static void check(krylith_status status) {
    if (status == KRYLITH_OK) return;
    fprintf(stderr, "%s\n", krylith_last_error());
    MPI_Abort(MPI_COMM_WORLD, (int)status);
}

int main(int argc, char** argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int64_t n = (int64_t)ROWS * ranks, first = (int64_t)ROWS * rank;
    const double h = 1.0 / (double)(n + 1);

    int64_t offsets[ROWS + 1] = {0}, columns[3 * ROWS], entries = 0;
    double values[3 * ROWS], b[ROWS], x[ROWS] = {0};
    for (int i = 0; i < ROWS; ++i) {
        for (int64_t j = first + i - 1; j <= first + i + 1; ++j) {
            if (j < 0 || j == n) continue;
            columns[entries] = j;
            values[entries++] = j == first + i ? 2 : -1;
        }
        offsets[i + 1] = entries;
        b[i] = 2 * h * h;
    }

    krylith_solver* solver;
    double iterations;
    check(krylith_create(MPI_COMM_WORLD, KRYLITH_REAL, "--method cg --rtol 1e-10", &solver));
    check(krylith_setup(solver, ROWS, entries, offsets, columns, values, 0));
    check(krylith_solve(solver, ROWS, 1, b, x));
    check(krylith_report_number(solver, "iterations", &iterations));
    krylith_destroy(solver);

    const double t = (double)(first + ROWS) * h, error = x[ROWS - 1] - t * (1 - t);
    printf("after %.0f iterations, u(%.3f) = %.6f\n", iterations, t, x[ROWS - 1]);
    MPI_Finalize();
    return error * error < 1e-16 ? 0 : 1;
}
