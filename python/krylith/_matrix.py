"""A user's matrix or operator, checked on all ranks and handed to the library."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _arrays as arrays
from . import _core
from ._kind import REAL, Function, Kind, require_matrix, wide_type
from ._memory import Packed
from ._ranks import Ranks

# Calls of the library take turns, since they share MPI's state and the cores. A callback may make one of its own.
# Arrays are packed before the turn: that may wait for JAX, which may have a solve of its own to run first.
TURN = threading.RLock()

# About eight units in the last place of float32. Data in that precision may not allow less, as with a singular matrix.
_SINGLE_RTOL = 1e-6


def tolerance_for(kind: Kind, rtol: object) -> Any:
    """The one that was given, or else the default for results of that kind."""
    if rtol is not None:
        return rtol
    return _SINGLE_RTOL if kind.single else _core.default_of("rtol")


class Operator:
    """Anything with `shape` and `matvec`, or a matrix that is only multiplied by."""

    def __init__(self, name: str, given: Any) -> None:
        self.name = name
        self.kind = arrays.kind_of(given)
        operator = self.kind.operator(given, even_with_entries=True)
        if operator is not None:
            given = operator
        elif not self.kind.is_sparse(given):
            given = self.kind.dense(name, given)
        shape: tuple[int, ...] = tuple(getattr(given, "shape", ()))
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ValueError(f"{name} has the shape {shape}, but must be a square matrix or LinearOperator")
        self._given = given
        self._multiply: Function = self.kind.multiplier(name, given) if operator is None else operator.matvec
        self._conjugates_diagonal = False
        self.rows = int(shape[0])
        self.dtype = REAL if getattr(given, "dtype", None) is None else wide_type(name, self.kind.dtype(given))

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
        self._multiply = adjoint if conjugate else lambda x: self.kind.adopt(adjoint(x.conj())).conj()
        self._conjugates_diagonal = conjugate

    def product(self, dtype: np.dtype[Any]) -> Callable[[int, int, int], None]:
        def by_parts(x: Any) -> Any:
            """A real operator need not know of complex numbers."""
            return self._times(1 * x.real) + 1j * self._times(1 * x.imag)

        def multiply(x: int, y: int, stream: int) -> None:
            vectors = (Packed(address, (self.rows,), dtype, self.kind.gpu, stream) for address in (x, y))
            self.kind.apply(self._times if dtype == self.dtype else by_parts, *vectors)

        return multiply

    def _times(self, x: Any) -> Any:
        y = self.kind.adopt(self._multiply(x))
        if math.prod(y.shape) != self.rows:
            raise ValueError(f"{self.name} returned {math.prod(y.shape)} entries for {self.rows} rows")
        if not np.can_cast(self.kind.dtype(y), self.dtype, "same_kind"):
            raise TypeError(f"{self.name} returned {y.dtype}, but its dtype is real")
        return y.reshape(-1)

    def diagonal(self, dtype: np.dtype[Any]) -> Packed:
        if not hasattr(self._given, "diagonal") or not hasattr(self._given, "matvec"):
            return arrays.HOST.zeros((0,), dtype)
        name = f"the diagonal of {self.name}"
        diagonal = arrays.as_vectors(name, self._given.diagonal(), self.rows)
        return arrays.packed(name, diagonal.conj() if self._conjugates_diagonal else diagonal, dtype)


def suits_dense_lu(given: Any, ranks: Ranks, options: dict[str, object]) -> bool:
    """Whether LU is asked for, and A is an array on one rank that is mostly nonzero."""
    if (
        str(options.get("method")).lower() != "lu"
        or ranks.size > 1
        or hasattr(given, "matvec")
        or arrays.is_sparse(given)
    ):
        return False
    array = arrays.as_array("A", given)
    return bool(array.ndim == 2 and 2 * int(arrays.kind_of(array).xp.count_nonzero(array)) > math.prod(array.shape))


class Matrix:
    """This rank's rows of A. Construction, `pack` and the methods that then take a solver are collective."""

    def __init__(
        self, given: Any, ranks: Ranks, least_type: Any = None, *, dense: bool = False, name: str = "A"
    ) -> None:
        """It keeps an array as it is if it is to be `dense`."""
        self._ranks, self._name, self._dense = ranks, name, dense
        self._packed: Any = None
        with ranks.agreement():
            kind = arrays.kind_of(given)
            self.gpu = kind.gpu
            self.operator = None if kind.operator(given) is None else Operator(name, given)
            if self.operator:
                self.rows, own = self.operator.rows, self.operator.dtype
            else:
                self._entries: Any = arrays.as_array(name, given) if dense else arrays.rows_of(name, given)
                require_matrix(name, self._entries.shape)
                self.rows = int(self._entries.shape[0])
                own = wide_type(name, arrays.dtype_of(self._entries if dense else self._entries.values))
            own = np.result_type(own, wide_type("dtype", np.dtype(least_type)))
        self.dtype: np.dtype[Any] = np.result_type(*ranks.gather(own))
        ranks.require_same(f"the kind of {name}", "an operator" if self.operator else "a matrix")
        shapes = ranks.gather((self.rows, None if self.operator else int(self._entries.shape[1])))
        rows = self._all_rows = sum(shape[0] for shape in shapes)
        for rank, (_, columns) in enumerate([] if self.operator else shapes):
            if columns != rows and ranks.size == 1:
                raise ValueError(f"{name} is {rows} by {columns}, but must be square; if ranks share it, pass comm")
            if columns != rows:
                raise ValueError(
                    f"the ranks have {rows} rows of {name} between them, but {columns} columns on rank {rank}"
                )

    def __str__(self) -> str:
        what = "an operator" if self.operator else "a dense matrix" if self._dense else "a matrix"
        return f"{what} with {self._all_rows:,} rows"

    def options(self, given: dict[str, object], inverse: Operator | None = None) -> dict[str, str]:
        """The options as the library spells them. An operator takes over "transpose". Not collective."""
        texts = option_texts(given)
        if self.operator and (transpose := texts.pop("transpose", "none").lower()) != "none":
            self.operator.transpose(conjugate=transpose == "c")
        # An operator gets its vectors where the solver works, so that is not left to chance.
        for operator in filter(None, (self.operator, inverse)):
            needed = "gpu" if operator.kind.gpu else "cpu"
            if texts.get("device", "auto").lower() not in ("auto", needed) or (self.gpu and not operator.kind.gpu):
                raise ValueError(
                    f"{operator.name} works on {operator.kind.name} arrays, so the whole solve must be on the {needed}"
                )
            texts["device"] = needed
        return texts

    def pack(self, dtype: np.dtype[Any]) -> None:
        """Brings its arrays into the form of a solver with that scalar."""
        self.dtype = dtype
        sparse = not self.operator and not self._dense
        wide = sparse and any(self._ranks.gather(arrays.has_wide_indices(self._entries)))
        with self._ranks.agreement():
            if self.operator:
                self._packed = self.operator.diagonal(dtype)
            elif sparse:
                self._packed = arrays.packed_rows(self._name, self._entries, wide, dtype)
            else:
                # A solver gives up the matrix that it has before it looks at a dense one.
                given = self._entries
                if not isinstance(given, Packed) and not arrays.kind_of(given).xp.isfinite(given).all():
                    raise ValueError("A has an entry that is not finite")
                self._packed = arrays.packed(self._name, given, dtype)

    def set_up(self, solver: "_core._Common") -> None:
        self._give_any(solver, solver.setup, solver.setup_operator)

    def set_as_mass(self, solver: "_core._Eigensolver") -> None:
        self._give_any(solver, solver.set_mass, solver.set_mass_operator)

    def update(self, solver: "_core._Solver") -> None:
        self._give(solver, solver.update)

    def factor(self, solver: "_core._Solver") -> None:
        solver.set_stream(self._packed.stream)
        solver.setup_dense(self._packed.span, self.rows)

    def precondition(self, solver: "_core._Solver") -> None:
        if self.operator:
            raise TypeError("precond_matrix must have entries; pass an approximate inverse as M")
        self._give(solver, solver.set_preconditioner_matrix)

    def _give_any(self, solver: "_core._Common", take: Callable[..., None], take_operator: Callable[..., None]) -> None:
        if self.operator is None:
            self._give(solver, take)
            return
        solver.set_stream(self._packed.stream)
        take_operator(self.rows, self.operator.product(self.dtype), self._packed.span)

    def _give(self, solver: "_core._Common", take: Callable[..., None]) -> None:
        solver.set_stream(self._packed.values.stream)
        take(*arrays.spans(self._packed))


def option_texts(given: dict[str, object]) -> dict[str, str]:
    """The options as the library spells them, once it has checked them."""
    texts = {name.replace("_", "-"): str(value) for name, value in given.items() if value is not None}
    _core.check_options(texts)
    return texts
