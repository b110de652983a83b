"""Linear solves."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arrays as arrays
from . import _core
from ._hints import Hints
from ._matrix import TURN, Matrix, Operator, suits_dense_lu
from ._ranks import Ranks
from ._report import Callback, NoConvergence, Report, report_from, wants_to_stop, warn_of


class Solver:
    """Sets up once for the matrix A, and then solves any number of systems with it.

    A is a SciPy or CuPy sparse matrix of any format, a dense array, or a LinearOperator of either. A matrix is copied,
    on the device where it lies. All work is in float64, or in complex128 if A, M or `dtype` is complex. On one
    rank, method="lu" takes dense LU for an array that is mostly nonzero.

    Args:
        rtol, atol: converged means, for each right-hand side, that norm(b - A @ x) is at most atol, or at most
            rtol * norm(b) and within ten times that with each row divided by its norm in A.
        maxiter: the most iterations for each right-hand side; 10000 by default.
        M: an approximate inverse of A, as in SciPy, in place of the option `precond`.
        null_space: vectors that are projected out of b and x, or "constant".
        near_null: vectors that A nearly annihilates, such as rigid motions, for multigrid.
        fields: an integer from 0 for each row, such as 0 for a velocity and 1 for a pressure.
        coordinates: a row for each node of a solid, or for each column of the gradient. Each node has equally many
            unknowns, which come node by node or component by component; otherwise give a row for each unknown.
        gradient: the discrete gradient of edge elements, a matrix of edges by vertices with -1 and +1. Ranks may
            pass any consecutive shares of its rows, and of those of the coordinates.
        precond_matrix: a matrix with the rows of A, from which the preconditioner is built.
        comm: an mpi4py communicator. Each rank then passes its consecutive rows, with global columns, and every call
            is collective. An operator takes and returns this rank's rows. Without it, this process solves alone.
        options: those of `krylith solve --help`, with underscores: method="gmres", precond="ilu", time_limit=60.
            Those with a dot go in a dictionary: precond="solver", **{"inner.precond": "amg"}.
            transpose="t" or "c" solves with A.T or A.conj().T. An operator A then needs `rmatvec`, and M, which is
            applied as it is, should approximate the inverse of that transpose.
            Solves learn from the earlier ones, also across `update`; recycle="off" makes them independent.

    Attributes:
        report: how the last solve ended and what ran; None before the first.
    """

    def __init__(
        self,
        A: Any,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        maxiter: int | None = None,
        M: Any = None,
        null_space: Any = None,
        near_null: Any = None,
        fields: Any = None,
        coordinates: Any = None,
        gradient: Any = None,
        precond_matrix: Any = None,
        dtype: DTypeLike = None,
        comm: Any = None,
        **options: object,
    ) -> None:
        self.report: Report | None = None
        self._busy = False
        ranks = self._ranks = Ranks(comm)
        with ranks.agreement():
            inverse = None if M is None else Operator("M", M)
            least_type = np.result_type(np.dtype(dtype), inverse.dtype if inverse else arrays.REAL)
        other = None if precond_matrix is None else Matrix(precond_matrix, ranks, least_type)
        options = {"rtol": rtol, "atol": atol, "max_iterations": maxiter, **options}
        hints = (M, null_space, near_null, fields, coordinates, gradient, precond_matrix)
        self._dense = all(hint is None for hint in hints) and suits_dense_lu(A, ranks, options)
        matrix = Matrix(A, ranks, other.dtype if other else least_type, dense=self._dense)
        if other:
            other.dtype = matrix.dtype
        self._rows, self._dtype, self._gpu = matrix.rows, matrix.dtype, matrix.gpu
        self._has_entries = matrix.operator is None

        if isinstance(null_space, str):
            options["null_space"], null_space = null_space, None
        with ranks.agreement():
            texts = matrix.options(options, inverse)
            if inverse and inverse.rows != matrix.rows:
                raise ValueError(f"M has {inverse.rows} rows, but A has {matrix.rows}")
            if null_space is not None:
                null_space = self._vectors("null_space", null_space)
        known = Hints(matrix, ranks, near_null, fields, coordinates, gradient)

        with TURN:
            core = (_core.RealSolver if self._dtype == arrays.REAL else _core.ComplexSolver)(ranks.handle, texts)
            core.set_stream(arrays.current_stream(arrays.on_gpu(null_space)))
            if null_space is not None:
                core.set_null_space(arrays.span(null_space), arrays.columns(null_space))
            known.give(core)
            if other:
                other.precondition(core)
            if inverse:
                core.set_preconditioner(inverse.rows, inverse.product(self._dtype))
            (matrix.factor if self._dense else matrix.set_up)(core)
        self._core: _core._Solver | None = core

    def update(self, A: Any) -> None:
        """Takes a matrix with new values on the same pattern, and reuses all that depends on the pattern alone.

        Another pattern raises ValueError, and the solver keeps the matrix that it had.
        """
        matrix = Matrix(A, self._ranks, self._dtype, dense=self._dense)
        if matrix.operator or not self._has_entries:
            raise TypeError("only a matrix can be updated; for an operator, create a new solver")
        if matrix.dtype != self._dtype:
            raise TypeError("A is complex, but the solver is real; create it with dtype=complex")
        if self._dense and matrix.rows != self._rows:
            raise ValueError(f"A has {matrix.rows} rows, but the solver has {self._rows}; create a new one")
        with self._in_use() as core:
            (matrix.factor if self._dense else matrix.update)(core)

    def solve(self, b: Any, x0: Any = None, *, callback: Callback | None = None) -> NDArray[Any]:
        """Returns x, shaped like b, which is (n,) or (n, k). It is a CuPy array if A or b is CuPy's.

        Args:
            x0: the initial guess; zero by default.
            callback: gets a Status after each batch of iterations. Raising StopIteration, on any rank, ends the solve.

        Raises:
            NoConvergence: if the tolerance was not met. Its `result` is the best x.

        Warns:
            AccuracyWarning: if it was met, but x may still be wrong.
        """
        return self._solve(b, x0, callback)

    def _solve(self, b: Any, x0: Any, callback: Callback | None) -> NDArray[Any]:
        self.report = None
        with self._ranks.agreement():
            if callback is not None and not callable(callback):
                raise TypeError("callback must be a function")
            b = self._vectors("b", b)
            gpu = self._gpu or arrays.on_gpu(b)
            x = arrays.namespace(gpu).zeros(b.shape, self._dtype, order="F")
            if x0 is not None:
                x0 = self._vectors("x0", x0)
                if x0.size != b.size:
                    raise ValueError(f"x0 has the shape {x0.shape}, but b has {b.shape}")
                x[...] = (arrays.namespace(gpu).asarray(x0) if gpu else arrays.on_host(x0)).reshape(b.shape)
        with self._in_use() as core:
            core.set_stream(arrays.current_stream(gpu))
            stop = None if callback is None else partial(wants_to_stop, callback)
            report = self.report = report_from(
                core.solve(arrays.span(b), arrays.span(x), arrays.columns(b), stop), Report
            )
        if not report.converged:
            raise NoConvergence(report, x)
        warn_of(report)
        solution: NDArray[Any] = x
        return solution

    def close(self) -> None:
        """Frees the solver's memory now, rather than when it is collected. Leaving a `with` block does the same."""
        with TURN:
            self._core = None

    def __enter__(self) -> "Solver":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _vectors(self, name: str, value: Any) -> Any:
        return arrays.vectors(name, value, self._rows, self._dtype)

    @contextmanager
    def _in_use(self) -> Iterator["_core._Solver"]:
        with TURN:
            if self._core is None or self._busy:
                raise ValueError("a callback cannot use its own solver" if self._busy else "the solver is closed")
            self._busy = True
            try:
                yield self._core
            finally:
                self._busy = False


def solve(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
    comm: Any = None,
    **options: Any,
) -> NDArray[Any]:
    """Returns the x for which A x = b, or raises NoConvergence. `Solver` explains the arguments, and gives a report.

    The solve is complex if any of the arrays is.
    """
    with Ranks(comm).agreement():
        known = {"b": b, "x0": x0, "null_space": options.get("null_space"), "near_null": options.get("near_null")}
        dtype = np.dtype(options.pop("dtype", None))
        for name, value in known.items():
            if value is not None and not isinstance(value, str):
                dtype = np.result_type(dtype, arrays.wide_type(name, arrays.as_array(value).dtype))
    options.setdefault("recycle", "off")  # no solve follows
    with Solver(A, rtol=rtol, atol=atol, maxiter=maxiter, M=M, dtype=dtype, comm=comm, **options) as solver:
        return solver._solve(b, x0, callback)
