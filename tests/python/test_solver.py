import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from helpers import LAUNCH, grid, noise, residual

import krylith

A = grid(12, wind=0.3)
N = A.shape[0]
B = noise(N)
ENDLESS = {"method": "gmres", "restart": 1, "precond": "none", "rtol": 1e-14, "maxiter": 10**12, "device": "cpu"}


class Endless:
    """Like a foreign matrix, it has a length, and items that are of its own kind."""

    def __len__(self):
        return N

    def __getitem__(self, index):
        raise AssertionError("an unknown object was read item by item")


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_every_sparse_format_is_solved(form):
    assert residual(A, krylith.solve(A.asformat(form), B), B) <= 1e-8


@pytest.mark.parametrize("convert", [sp.csr_array, sp.coo_array, sp.csr_matrix.toarray, sla.aslinearoperator])
def test_other_kinds_of_matrix_are_solved(convert):
    x = krylith.solve(convert(A), list(B))
    assert type(x) is np.ndarray
    assert residual(A, x, B) <= 1e-8


@pytest.mark.parametrize("dtype", ["int8", "int64", "float32", "complex64", "complex128"])
def test_any_sensible_dtype_gives_double_precision(dtype):
    x = krylith.solve(grid(12).astype(dtype), np.ones(N, dtype))
    assert x.dtype == np.result_type(dtype, float)
    assert residual(grid(12), x, np.ones(N)) <= 1e-8


def test_a_complex_right_hand_side_makes_the_solve_complex():
    b = B + 1j * B[::-1]
    assert residual(A, krylith.solve(A, b), b) <= 1e-8
    with pytest.raises(TypeError, match="dtype=complex"):
        krylith.Solver(A).solve(b)
    assert residual(A, krylith.Solver(A, dtype=complex).solve(b), b) <= 1e-8


@pytest.mark.parametrize("b", [noise(N, 1), noise(N, 3), noise(3, N).T, noise(2 * N)[::-2], B.astype(">f8")])
def test_x_is_shaped_like_b_whatever_its_layout(b):
    x = krylith.solve(A, b)
    assert x.shape == b.shape
    assert residual(A, x, b) <= 1e-8


def test_arguments_are_left_as_they_were():
    unsorted = sp.csr_matrix(([1.0, 2, 2, 3], np.array([1, 0, 0, 1]), np.array([0, 3, 4])), (2, 2))
    unsorted.indices, unsorted.indptr = unsorted.indices.astype(np.int64), unsorted.indptr.astype(np.int64)
    b, x0 = np.array([5.0, 3]), np.array([7.0, 7])
    b.flags.writeable = False
    assert np.allclose(krylith.solve(unsorted, b, x0), [1, 1])
    assert (list(unsorted.indices), list(x0)) == ([1, 0, 0, 1], [7, 7])


def test_a_solver_is_reused_with_a_guess_and_with_new_values():
    with krylith.Solver(A, method="gmres", precond="ilu", rtol=1e-10, block_steps=None) as solver:
        x = solver.solve(B)
        report = solver.report
        assert (report.method, report.preconditioner, report.nonzeros) == ("gmres", "ilu", A.nnz)
        assert report.residual_history[-1] == pytest.approx(residual(A, x, B), rel=1e-3)
        assert report.seconds["solve"] > 0
        solver.solve(B, x)
        assert solver.report.iterations == 0

        shifted = A + sp.identity(N)
        solver.update(shifted)
        with pytest.raises(ValueError, match="pattern"):
            solver.update(sp.identity(N))
        with pytest.raises(TypeError, match="complex"):
            solver.update(1j * A)
        assert residual(shifted, solver.solve(B), B) <= 1e-10
    with pytest.raises(ValueError, match="closed"):
        solver.solve(B)


def test_a_solve_that_falls_short_raises_with_its_best_x():
    with pytest.raises(krylith.NoConvergence, match="iteration_limit after 3 iterations") as caught:
        krylith.solve(A, B, maxiter=3, precond="none")
    error = pickle.loads(pickle.dumps(caught.value))
    assert not error.report.converged
    assert error.report.relative_residual == pytest.approx(residual(A, error.result, B))


@pytest.mark.parametrize("b", [B, B + 1j])
def test_a_users_preconditioner_is_applied(b):
    inverse = sla.LinearOperator(A.shape, sla.splu(A.tocsc()).solve)
    solver = krylith.Solver(A, M=inverse, dtype=b.dtype, precision="double")
    assert residual(A, solver.solve(b), b) <= 1e-8
    assert solver.report.iterations <= 2


def test_an_operator_may_change_its_argument_and_its_errors_come_through():
    def doubled_in_place(x):
        x *= 2
        return x

    assert np.allclose(krylith.solve(sla.LinearOperator((N, N), doubled_in_place, dtype=float), B), B / 2)
    with pytest.raises(ZeroDivisionError):
        krylith.solve(sla.LinearOperator((N, N), lambda x: 1 / 0, dtype=float), B)
    with pytest.raises(TypeError, match="dtype is real"):
        krylith.solve(sla.LinearOperator((N, N), lambda x: 1j * x, dtype=float), B)


@pytest.mark.parametrize("null_space", ["constant", np.ones(N)])
def test_a_null_space_is_projected_out(null_space):
    singular = grid(12) - sp.diags(grid(12) @ np.ones(N))
    x = krylith.solve(singular, B + 5, null_space=null_space, near_null=np.ones((N, 1)))
    assert residual(singular, x, B - B.mean()) <= 1e-7


def test_a_callback_watches_and_stops():
    seen = []

    def stop_soon(status):
        seen.append(status)
        with pytest.raises(ValueError, match="its own solver"):
            solver.solve(B)
        raise StopIteration

    solver = krylith.Solver(grid(12), **ENDLESS)
    with pytest.raises(krylith.NoConvergence, match="stopped"):
        solver.solve(B, callback=stop_soon)
    assert [status.iterations for status in seen] == [solver.report.iterations]
    assert (seen[0].method, seen[0].preconditioner) == solver.report.attempts[0][:2]


def test_other_threads_run_during_a_solve():
    solver = krylith.Solver(grid(100), **ENDLESS)
    started, ran = threading.Event(), threading.Event()

    def stop_once_it_ran(_):
        started.set()
        if ran.is_set():
            raise StopIteration

    other = threading.Thread(target=lambda: started.wait() and ran.set())
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e3)  # so the lock changes hands only when it is given up
    try:
        other.start()
        with pytest.raises(krylith.NoConvergence, match="stopped"):
            solver.solve(noise(100**2), callback=stop_once_it_ran)
    finally:
        sys.setswitchinterval(usual)
        other.join()


@pytest.mark.parametrize("call", ["solve(A, b, **options)", "eigs(A, which='SM', maxiter=10**12, device='cpu')"])
def test_ctrl_c_ends_a_long_call_and_the_package_and_mpirun_work_on(call):
    script = f"""if True:
        import os, signal, subprocess, sys, threading, numpy as np, scipy.sparse as sp, krylith
        signal.signal(signal.SIGINT, signal.default_int_handler)
        A, b, options = sp.diags([-1, 2, -1], [-1, 0, 1], (10**5, 10**5), "csr", float), np.ones(10**5), {ENDLESS}
        krylith.solve(sp.identity(1), [1])
        try:
            threading.Timer(0.5, os.kill, (os.getpid(), {signal.SIGINT.value})).start()
            krylith.{call}
        except KeyboardInterrupt:
            print(krylith.solve(sp.identity(1), [3])[0], "mpi4py" in sys.modules)
        subprocess.run([{str(LAUNCH)!r}, "1", "true"], check=True)
    """
    # mpi4py, which other tests import, leaves variables in the process that os.environ does not have.
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "3.0 False\n", "")


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        ((A, B[1:]), {}, ValueError, "A has 144 rows"),
        ((A, B, B[1:]), {}, ValueError, "x0 has the shape"),
        ((A, noise(N, 2), B), {}, ValueError, "x0 has the shape"),
        ((A, noise(N, 0)), {}, ValueError, "at least one"),
        ((A[1:], B[1:]), {}, ValueError, "must be square"),
        ((B, B), {}, ValueError, "must be a matrix"),
        ((None, B), {}, TypeError, "A is a NoneType, but must be"),
        ((A, None), {}, TypeError, "b is a NoneType"),
        ((Endless(), B), {}, TypeError, "A is a test_solver.Endless"),
        ((A, [Endless()]), {}, TypeError, r"b\[0\] is a"),
        ((A, B), {"M": Endless()}, TypeError, "M is a"),
        ((A, ["one"] * N), {}, TypeError, "b has the dtype"),
        ((A * np.nan, B), {}, ValueError, "finite|NaN"),
        ((A, B), {"tolerance": 1}, ValueError, "no option 'tolerance'"),
        ((A, B), {"method": "fast"}, ValueError, "it takes auto, cg"),
        ((A, B), {"M": sp.identity(3)}, ValueError, "M has 3 rows"),
        ((A, B), {"M": sp.identity(N), "device": "gpu"}, ValueError, "M works on NumPy arrays"),
        ((A, B), {"comm": 0}, TypeError, "mpi4py"),
        ((A, B), {"callback": 1}, TypeError, "function"),
    ],
)
def test_wrong_arguments_are_named(arguments, options, error, words):
    with pytest.raises(error, match=words):
        krylith.solve(*arguments, **options)


def test_a_penalty_boundary_gives_the_right_x_and_no_warning():
    penalised = A + sp.diags(1e30 * (np.arange(N) < 12))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for form in (sp.csr_matrix(penalised), penalised.toarray()):
            assert np.allclose(krylith.solve(form, penalised @ B), B, atol=1e-6)


def test_an_x_that_may_be_wrong_raises_a_warning_at_the_callers_line():
    hilbert = 1 / (1 + np.add.outer(np.arange(12), np.arange(12)))
    with pytest.warns(krylith.AccuracyWarning, match="condition number") as caught:
        krylith.solve(hilbert, hilbert @ noise(12), method="lu")
    assert caught[0].filename == __file__


def test_fields_and_another_matrix_precondition_a_saddle_point():
    stiffness, divergence = grid(12), sp.eye(N // 2, N, format="csr") - sp.eye(N // 2, N, k=N // 2)
    system = sp.bmat([[stiffness, divergence.T], [divergence, None]])
    schur = divergence @ sla.spsolve(stiffness.tocsc(), divergence.T.tocsc())
    with krylith.Solver(
        system,
        precond="fields",
        fields=np.arange(N + N // 2) >= N,
        precond_matrix=sp.bmat([[stiffness, None], [divergence, -schur]]),
        **{"field0.precond": "lu", "field1.precond": "lu"},
    ) as solver:
        b = noise(N + N // 2)
        assert residual(system, solver.solve(b), b) <= 1e-8
        assert solver.report.iterations <= 3


def test_lu_keeps_a_full_array_dense_and_survives_a_refused_update():
    A, b = noise(60, 60) + 20 * np.eye(60), noise(60, 2)
    A[0, 1] = 0
    with krylith.Solver(A, method="lu") as solver:
        solver.update(A.T)
        with pytest.raises(ValueError, match="not finite"):
            solver.update(A * np.nan)
        assert residual(A.T, solver.solve(b), b) < 1e-12
        assert solver.report.nonzeros == A.size


def test_a_solve_that_meets_its_time_limit_resumes_from_its_checkpoint(tmp_path):
    A, b, file = grid(30), noise(900), tmp_path / "Saved state"
    with pytest.raises(krylith.NoConvergence) as stop:
        krylith.solve(A, b, checkpoint=file, time_limit=0)
    assert stop.value.report.checkpointed
    solver = krylith.Solver(A, checkpoint=file)
    assert residual(A, solver.solve(b), b) < 1e-8
    assert solver.report.notes[0].startswith("resumed")
    assert not file.exists()
