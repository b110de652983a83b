"""Run by test_ranks.py on three ranks, of which the middle one has no rows."""

import numpy as np
import pytest
import scipy.sparse.linalg as sla
from helpers import grid, noise, residual
from mpi4py import MPI

import krylith

comm = MPI.COMM_WORLD
A, b = grid(10), noise(100)
mine = [slice(0, 30), slice(30, 30), slice(30, 100)][comm.rank]
last = comm.rank == 2


def whole(part):
    return np.concatenate(comm.allgather(part))


def solves():
    assert residual(A, whole(krylith.solve(A[mine], b[mine], comm=comm)), b) <= 1e-8
    assert residual(A, krylith.solve(A, b), b) <= 1e-8
    if not last:
        pair = comm.Create_group(comm.group.Excl([2]))
        half = slice(50 * pair.rank, 50 * pair.rank + 50)
        x = krylith.solve(A[half], b[half], comm=pair)
        assert residual(A, np.concatenate(pair.allgather(x)), b) <= 1e-8

    rows = len(b[mine])
    product = sla.LinearOperator((rows, rows), lambda x: A[mine] @ whole(x), dtype=float)
    assert residual(A, whole(krylith.solve(product, b[mine], comm=comm)), b) <= 1e-8

    w, v = krylith.eigs(A[mine], 1, comm=comm)
    assert np.allclose(A @ whole(v), whole(v) * w)
    lumped = np.linspace(1, 2, 100)
    w, v = krylith.eigsh(A[mine], 2, lumped[mine], which="SA", comm=comm)
    assert np.allclose(A @ whole(v), lumped[:, np.newaxis] * whole(v) * w)


def takes_any_shares_of_the_coordinates():
    points = np.indices((10, 10)).reshape(2, -1)[:, [slice(0, 2), slice(2, 100), slice(0, 0)][comm.rank]]
    assert residual(A, whole(krylith.solve(A[mine], b[mine], coordinates=points, comm=comm)), b) <= 1e-8
    with pytest.raises(ValueError, match="98 points"):
        krylith.solve(A[mine], b[mine], coordinates=points if comm.rank == 1 else None, comm=comm)


def takes_the_widest_types_of_any_rank():
    rows = A[mine]
    if last:
        rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    x = krylith.solve(rows, b[mine] * (1j if last else 1), comm=comm)
    assert residual(A, whole(x), np.concatenate([b[:30], 1j * b[30:]])) <= 1e-8


def fails_on_all_ranks_if_one_is_wrong():
    for wrong, error, words in [
        ({"b": b}, ValueError, "b has the shape"),
        ({"b": noise(70, 2)}, ValueError, "right-hand sides"),
        ({"A": "matrix"}, TypeError, "A is a str"),
        ({"A": A[:70, :90]}, ValueError, "90 columns"),
        ({"A": sla.aslinearoperator(A[:70, :70])}, ValueError, "disagree on the kind of A"),
        ({"rtoll": 1}, ValueError, "no option"),
        ({"rtol": 0.1}, ValueError, "other options"),
        ({"null_space": np.ones(70)}, ValueError, "null.space"),
        ({"M": A[:70, :70]}, ValueError, "other options|preconditioner"),
        ({"callback": lambda _: 1 / 0}, (ZeroDivisionError, RuntimeError), "division by zero"),
    ]:
        with pytest.raises(error, match=words):
            krylith.solve(**{"A": A[mine], "b": b[mine], **(wrong if last else {})}, comm=comm)
    with pytest.raises(ValueError, match="rank 2"):
        krylith.eigs(A[mine], 2 if last else 1, comm=comm)


def saves_and_loads_rows():
    krylith.save("system.h5", A[mine], b[mine], comm=comm)
    assert (krylith.load("system.h5")["A"] != A).nnz == 0
    system = krylith.load("system.h5", comm=comm)
    assert system["A"].shape == ([33, 33, 34][comm.rank], 100)
    assert residual(A, whole(krylith.solve(**system, comm=comm)), b) <= 1e-8
    first = 100 * comm.rank // 3
    assert (system["A"] != A[first : first + system["A"].shape[0]]).nnz == 0
    with pytest.raises(OSError, match="nowhere"):
        krylith.save("nowhere/system.h5", A[mine], comm=comm)


solves()
takes_any_shares_of_the_coordinates()
takes_the_widest_types_of_any_rank()
fails_on_all_ranks_if_one_is_wrong()
saves_and_loads_rows()
outlives_mpi = krylith.Solver(A[mine], comm=comm)
MPI.Finalize()
with pytest.raises(ValueError, match="MPI"):
    krylith.solve(A, b)
print("done")
