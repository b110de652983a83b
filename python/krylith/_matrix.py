"""A user's matrix or operator, checked on all ranks and handed to the library."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _arrays as arrays
from . import _core
from ._ranks import Ranks

# Calls of the library take turns, since they share MPI's state and the cores. A callback may make one of its own.
TURN = threading.RLock()


class Operator:
    """Anything with `shape` and `matvec`, or a matrix that is only multiplied by."""

    def __init__(self, name: str, given: Any) -> None:
        self.name = name
        if not hasattr(given, "matvec") and not arrays.is_sparse(given):
            given = arrays.as_array(given)
        shape: tuple[int, ...] = getattr(given, "shape", ())
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ValueError(f"{name} has the shape {shape}, but must be a square matrix or LinearOperator")
        self._given = given
        self._multiply = given.matvec if hasattr(given, "matvec") else given.dot
        self._conjugates_diagonal = False
        self.rows = int(shape[0])
        self.gpu = arrays.on_gpu(given)
        dtype = getattr(given, "dtype", None)
        self.dtype = arrays.REAL if dtype is None else arrays.wide_type(name, dtype)

    def transpose(self, conjugate: bool) -> None:
        """From now on it multiplies by the transpose, or by the conjugate transpose."""

        def adjoint(x: Any) -> Any:
            try:
                return rmatvec(x)
            except NotImplementedError:
                raise TypeError(missing) from None

        missing = f"transpose needs {self.name} to have rmatvec, which is its matvec if it is Hermitian"
        if not hasattr(self._given, "rmatvec"):
            raise TypeError(missing)
        rmatvec = self._given.rmatvec
        xp = arrays.namespace(self.gpu)
        self._multiply = adjoint if conjugate else lambda x: xp.asarray(adjoint(x.conj())).conj()
        self._conjugates_diagonal = conjugate

    def product(self, dtype: np.dtype[Any]) -> Callable[[int, int, int], None]:
        def multiply(x: int, y: int, stream: int) -> None:
            with arrays.on_stream(stream, self.gpu):
                given = arrays.borrowed(x, self.rows, dtype, self.gpu)
                result = arrays.borrowed(y, self.rows, dtype, self.gpu)
                if dtype == self.dtype:
                    result[:] = self._times(given)
                else:  # a real operator need not know of complex numbers
                    result[:] = self._times(given.real) + 1j * self._times(given.imag)

        return multiply

    def _times(self, x: Any) -> Any:
        # It gets a copy, since the user's function may change or keep its argument.
        y = arrays.namespace(self.gpu).asarray(self._multiply(x.copy()))
        if y.size != self.rows:
            raise ValueError(f"{self.name} returned {y.size} entries for {self.rows} rows")
        if not np.can_cast(y.dtype, self.dtype, "same_kind"):
            raise TypeError(f"{self.name} returned {y.dtype}, but its dtype is real")
        return y.reshape(-1)

    def diagonal(self, dtype: np.dtype[Any]) -> Any:
        if not hasattr(self._given, "diagonal"):
            return np.empty(0, dtype)
        diagonal = arrays.vectors(f"the diagonal of {self.name}", self._given.diagonal(), self.rows, dtype)
        return diagonal.conj() if self._conjugates_diagonal else diagonal


def suits_dense_lu(given: Any, ranks: Ranks, options: dict[str, object]) -> bool:
    """Whether LU is asked for, and A is an array on one rank that is mostly nonzero."""
    if (
        str(options.get("method")).lower() != "lu"
        or ranks.size > 1
        or hasattr(given, "matvec")
        or arrays.is_sparse(given)
    ):
        return False
    array = arrays.as_array(given)
    return bool(array.ndim == 2 and 2 * arrays.namespace(arrays.on_gpu(array)).count_nonzero(array) > array.size)


class Matrix:
    """This rank's rows of A. Construction and the methods that take a solver are collective."""

    def __init__(
        self, given: Any, ranks: Ranks, least_type: Any = None, *, dense: bool = False, name: str = "A"
    ) -> None:
        """It keeps an array as it is if it is to be `dense`."""
        self._ranks, self._name = ranks, name
        with ranks.agreement():
            self.operator = Operator(name, given) if hasattr(given, "matvec") else None
            self._entries: Any = (
                None if self.operator else arrays.as_array(given) if dense else arrays.rows_of(name, given)
            )
            if dense and self._entries.ndim != 2:
                raise ValueError(f"A has the shape {self._entries.shape}, but must be a matrix")
            self.rows: int = self.operator.rows if self.operator else self._entries.shape[0]
            self.gpu = self.operator.gpu if self.operator else arrays.on_gpu(self._entries)
            own = self.operator.dtype if self.operator else arrays.wide_type(name, self._entries.dtype)
            own = np.result_type(own, arrays.wide_type("dtype", np.dtype(least_type)))
        self.dtype: np.dtype[Any] = np.result_type(*ranks.gather(own))
        ranks.require_same(f"the kind of {name}", "an operator" if self.operator else "a matrix")
        if self.operator:
            return
        shapes = ranks.gather(self._entries.shape)
        rows = sum(shape[0] for shape in shapes)
        for rank, (_, columns) in enumerate(shapes):
            if columns != rows and ranks.size == 1:
                raise ValueError(f"{name} is {rows} by {columns}, but must be square; if ranks share it, pass comm")
            if columns != rows:
                raise ValueError(
                    f"the ranks have {rows} rows of {name} between them, but {columns} columns on rank {rank}"
                )

    def options(self, given: dict[str, object], inverse: Operator | None = None) -> dict[str, str]:
        """The options as the library spells them. An operator takes over "transpose". Not collective."""
        texts = {name.replace("_", "-"): str(value) for name, value in given.items() if value is not None}
        _core.check_options(texts)
        if self.operator and (transpose := texts.pop("transpose", "none").lower()) != "none":
            self.operator.transpose(conjugate=transpose == "c")
        # An operator gets its vectors where the solver works, so that is not left to chance.
        for operator in filter(None, (self.operator, inverse)):
            needed, kind = ("gpu", "CuPy") if operator.gpu else ("cpu", "NumPy")
            if texts.get("device", "auto").lower() not in ("auto", needed) or (self.gpu and not operator.gpu):
                raise ValueError(f"{operator.name} works on {kind} arrays, so the whole solve must be on the {needed}")
            texts["device"] = needed
        return texts

    def set_up(self, solver: "_core._Common") -> None:
        self._give_any(solver, solver.setup, solver.setup_operator)

    def set_as_mass(self, solver: "_core._Eigensolver") -> None:
        self._give_any(solver, solver.set_mass, solver.set_mass_operator)

    def update(self, solver: "_core._Solver") -> None:
        self._give(solver, solver.update)

    def factor(self, solver: "_core._Solver") -> None:
        values = arrays.packed("A", self._entries, self.dtype)
        if not arrays.namespace(self.gpu).isfinite(values).all():  # before the solver gives up the matrix that it has
            raise ValueError("A has an entry that is not finite")
        solver.set_stream(arrays.current_stream(self.gpu))
        solver.setup_dense(arrays.span(values), self.rows)

    def precondition(self, solver: "_core._Solver") -> None:
        if self.operator:
            raise TypeError("precond_matrix must have entries; pass an approximate inverse as M")
        self._give(solver, solver.set_preconditioner_matrix)

    def _give_any(self, solver: "_core._Common", take: Callable[..., None], take_operator: Callable[..., None]) -> None:
        if self.operator is None:
            self._give(solver, take)
            return
        with self._ranks.agreement():
            diagonal = self.operator.diagonal(self.dtype)
        solver.set_stream(arrays.current_stream(self.gpu or arrays.on_gpu(diagonal)))
        take_operator(self.rows, self.operator.product(self.dtype), arrays.span(diagonal))

    def _give(self, solver: "_core._Common", take: Callable[..., None]) -> None:
        csr = self._entries
        wide = any(self._ranks.gather(csr.indptr.dtype != np.int32 or csr.indices.dtype != np.int32))
        index = np.dtype(np.int64 if wide else np.int32)
        with self._ranks.agreement():
            used = slice(None if self.gpu else csr.nnz)  # SciPy allows spare room behind the entries
            offsets = arrays.packed("indptr", csr.indptr, index)
            columns = arrays.packed("indices", csr.indices[used], index)
            values = arrays.packed(self._name, csr.data[used], self.dtype)
        solver.set_stream(arrays.current_stream(self.gpu))
        take(arrays.span(offsets), arrays.span(columns), arrays.span(values), wide)
