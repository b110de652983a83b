"""Solves a Poisson problem on a square, alone or on the ranks of `mpirun -n 2 python -m mpi4py from_python.py`."""

import numpy as np
import scipy.sparse as sp
from mpi4py import MPI

import krylith

line = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (100, 100))
A = sp.kronsum(line, line, format="csr")
exact = np.sin(np.arange(A.shape[0]))

# Each rank passes its own rows. One process needs only: x = krylith.solve(A, b)
comm = MPI.COMM_WORLD
mine = np.array_split(np.arange(A.shape[0]), comm.size)[comm.rank]
with krylith.Solver(A[mine], rtol=1e-12, comm=comm) as solver:
    x = solver.solve(A[mine] @ exact)
    solver.update(2 * A[mine])  # new values on the same pattern
    half = solver.solve(A[mine] @ exact)

assert np.allclose(x, exact[mine], atol=1e-7)
assert np.allclose(half, x / 2, atol=1e-7)
if comm.rank == 0 and solver.report:
    print(f"{solver.report.method} with {solver.report.preconditioner}: {solver.report.iterations} iterations")
