import numpy as np
import pytest
from helpers import grid, noise, residual

import krylith

cupy = pytest.importorskip("cupy")
sparse = pytest.importorskip("cupyx.scipy.sparse")
linalg = pytest.importorskip("cupyx.scipy.sparse.linalg")

A = grid(40)
B = noise(1600)


@pytest.mark.parametrize(("form", "dtype"), [("csr", "float64"), ("csc", "float32"), ("coo", "complex128")])
def test_cupy_comes_in_and_goes_out(form, dtype):
    b = noise(1600, 2)
    x = krylith.solve(sparse.csr_matrix(A.astype(dtype)).asformat(form), cupy.asarray(b), np.ones_like(b))
    assert isinstance(x, cupy.ndarray)
    assert residual(A, x.get(), b) <= 1e-8


def test_a_matrix_stays_on_the_device_through_an_update():
    matrix = sparse.csr_matrix(grid(1000))
    solver = krylith.Solver(matrix)
    for _ in range(2):
        x = solver.solve(cupy.ones(10**6))
        assert cupy.linalg.norm(1 - matrix @ x) <= 1e-8 * 10**3
        assert solver.report.bytes_to_host < matrix.data.nbytes / 100
        matrix.data *= 2
        solver.update(matrix)


def test_work_waits_for_the_current_stream():
    slow = cupy.RawKernel(
        'extern "C" __global__ void slow(double* b) {'
        "  for (long long start = clock64(); clock64() - start < 300000000;) {}"
        "  b[blockIdx.x] = 1;"
        "}",
        "slow",
    )
    solver, b = krylith.Solver(sparse.csr_matrix(A)), cupy.zeros(1600)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        slow((1600,), (1,), (b,))
        x = solver.solve(b)
    assert residual(A, x.get(), np.ones(1600)) <= 1e-8


def test_an_operator_and_a_preconditioner_get_cupy_arrays():
    matrix = sparse.csr_matrix(A)
    product = linalg.LinearOperator(A.shape, matrix.dot, dtype=float)
    x = krylith.solve(product, cupy.asarray(B), M=linalg.LinearOperator(A.shape, lambda r: r / 4, dtype=float))
    assert residual(A, x.get(), B) <= 1e-8


def test_eigenpairs_are_cupy_arrays():
    w, v = krylith.eigs(sparse.csr_matrix(A), 1)
    assert w.get() == pytest.approx([4 + 4 * np.cos(np.pi / 41)])
    assert np.allclose(A @ v.get(), (v * w).get(), atol=1e-6)


def test_a_cupy_system_is_saved():
    krylith.save("system.h5", sparse.csr_matrix(A), cupy.asarray(B))
    assert (krylith.load("system.h5")["A"] != A).nnz == 0
