"""Run by test_ranks.py on three ranks, of which the middle one has no rows."""

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import grid, noise, residual
from mpi4py import MPI
from petsc4py import PETSc

import krylith

comm = MPI.COMM_WORLD
A, B = grid(10), noise(100)
mine = [slice(0, 30), slice(30, 30), slice(30, 100)][comm.rank]


def mat(matrix, rows=mine, ranks=PETSc.COMM_WORLD):
    part = sp.csr_matrix(matrix)[rows]
    return PETSc.Mat().createAIJ([(part.shape[0], 100)] * 2, csr=(part.indptr, part.indices, part.data), comm=ranks)


def vec(values):
    return PETSc.Vec().createWithArray(values[mine].copy(), (len(values[mine]), 100))


def whole(x):
    return np.concatenate(comm.allgather(x.getArray() if isinstance(x, PETSc.Vec) else x.getDenseArray()))


class Shell:
    def mult(self, _, x, y):
        y.setArray(A[mine] @ np.concatenate(comm.allgather(x.getArray(readonly=True))))


def solves_with_each_type():
    matrix, b = mat(A), vec(B)
    matrix.setOption(PETSc.Mat.Option.SYMMETRIC, True)
    others = [matrix.convert(kind, PETSc.Mat()) for kind in ("baij", "sbaij", "dense")]
    shell = PETSc.Mat().createPython(matrix.getSizes(), Shell()).setUp()
    for each in (matrix, *others, PETSc.Mat().createNest([[matrix]]), shell):
        kind = each.getType()
        x = krylith.solve(each, b)
        assert (x.getSizes(), each.getType()) == (b.getSizes(), kind)
        assert residual(A, whole(x), B) <= 1e-8
    assert residual(A, whole(krylith.solve(A[mine], b, vec(B), M=mat(sp.identity(100)))), B) <= 1e-8
    assert type(krylith.solve(matrix, B[mine])) is np.ndarray
    assert residual(A, krylith.solve(mat(A, slice(100), PETSc.COMM_SELF), B), B) <= 1e-8


def updates_and_takes_columns():
    w, v = krylith.eigsh(mat(A), 2, vec(np.full(100, 2.0)))
    assert np.allclose(A @ whole(v), 2 * whole(v) * w)
    with krylith.Solver(mat(A)) as solver:
        solver.update(mat(2 * A))
        assert residual(2 * A, whole(solver.solve(v)), whole(v)) <= 1e-8
    krylith.save("petsc.h5", mat(A), vec(B))
    assert (krylith.load("petsc.h5")["A"] != A).nnz == 0


def takes_the_null_space():
    singular = A - sp.diags(A @ np.ones(100))
    matrix = mat(singular)
    matrix.setNullSpace(PETSc.NullSpace().create(constant=True))
    assert residual(singular, whole(krylith.solve(matrix, vec(B + 5))), B - B.mean()) <= 1e-7


def leaves_out_a_block_size_that_the_solver_does_not_take():
    matrix = PETSc.Mat().createAIJ(100, bsize=20, csr=(A.indptr, A.indices, A.data), comm=PETSc.COMM_SELF)
    assert matrix.getBlockSize() == 20
    assert residual(A, krylith.solve(matrix, B), B) <= 1e-8


def names_what_is_wrong():
    with pytest.raises(ValueError, match="assemble it first"):
        krylith.solve(PETSc.Mat().createAIJ(100), vec(B))
    with pytest.raises(TypeError, match="KSP"):
        krylith.solve(PETSc.KSP().create(), vec(B))


solves_with_each_type()
updates_and_takes_columns()
takes_the_null_space()
leaves_out_a_block_size_that_the_solver_does_not_take()
names_what_is_wrong()
print("done")
