"""The arguments of a differentiable solve, checked, as arrays of one framework that keep their derivatives."""

import math
from typing import Any, TypeVar

from . import _arrays as arrays
from ._entries import Entries, Framework
from ._kind import Kind, require_matrix, wide_type

F = TypeVar("F", bound=Framework)


def system_of(framework: type[F], A: Any, b: Any, x0: Any) -> tuple[F, Entries, Any, Any]:
    """The kind of x, and A, b and x0. NumPy's and SciPy's objects become constants beside the others."""
    parts = _parts_of(A) if isinstance(A, tuple) else None
    of_matrix, of_b = arrays.kind_of(parts.values if parts else A), arrays.kind_of(b)
    kind = of_b.beside(of_matrix)
    if not isinstance(kind, framework):
        raise TypeError(f"A or b must be of {framework.name}; krylith.solve takes the others")

    def taken(name: str, value: Any) -> Any:
        given = arrays.kind_of(value)
        if type(given) is Kind:
            value = given.dense(name, value)
            wide_type(name, value.dtype)
            return kind.own(value)
        if not isinstance(given, framework):
            raise TypeError(f"{name} is of {given.name}, but must be of {framework.name}, NumPy or SciPy")
        if given.is_sparse(value):
            raise TypeError(f"{name} is sparse, but must be a dense array")
        kind.require_beside(name, given)
        return value

    b = taken("b", b)
    if b.ndim not in (1, 2) or 0 in b.shape:
        raise ValueError(f"b has the shape {tuple(b.shape)}, but must be (n,) or (n, k), and not empty")
    count = len(b)
    if not parts:
        A = A if of_matrix.is_sparse(A) else taken("A", A)
        require_matrix("A", A.shape)
        if tuple(A.shape) != (count, count):
            raise ValueError(f"A has the shape {tuple(A.shape)}, but must be square, with the {count} rows of b")
    if parts:
        names = (f"the {part} of A" for part in parts._fields)
        parts = Entries(*(None if part is None else taken(name, part) for name, part in zip(names, parts, strict=True)))
        _check_parts(kind, parts, count)
        entries = parts
    elif not arrays.is_sparse(A):
        entries = Entries(A)
    elif isinstance(of_matrix, framework):
        kind.require_beside("A", of_matrix)
        entries = kind.entries("A", A)
    else:
        csr = arrays.rows_of("A", A)
        entries = Entries(taken("A", csr.values), taken("A", csr.columns), offsets=taken("A", csr.offsets))
    if x0 is not None:
        x0 = taken("x0", x0)
        if x0.ndim not in (1, 2) or len(x0) != count or math.prod(x0.shape) != math.prod(b.shape):
            raise ValueError(f"x0 has the shape {tuple(x0.shape)}, but b has {tuple(b.shape)}")
    return kind, entries, b, x0


def _parts_of(A: tuple[Any, ...]) -> Entries:
    """The tuples are those of SciPy's constructors."""
    if len(A) == 3:
        return Entries(A[0], A[1], offsets=A[2])
    if len(A) == 2 and hasattr(A[1], "__len__") and len(A[1]) == 2:
        return Entries(A[0], A[1][1], A[1][0])
    raise TypeError("A is a tuple, so it must be (values, (rows, columns)) or (values, columns, offsets)")


def _check_parts(kind: Kind, entries: Entries, count: int) -> None:
    if entries.values.ndim != 1:
        raise ValueError(f"the values of A have the shape {tuple(entries.values.shape)}, but must be a vector")
    for part, indices in zip(entries._fields[1:], entries[1:], strict=True):
        length = count + 1 if part == "offsets" else len(entries.values)
        if indices is not None and kind.dtype(indices).name not in ("int32", "int64"):
            raise TypeError(f"the {part} of A have the dtype {indices.dtype}, but must be int32 or int64")
        if indices is not None and tuple(indices.shape) != (length,):
            raise ValueError(
                f"the {part} of A have the shape {tuple(indices.shape)}, but must be ({length},) "
                f"for {len(entries.values)} values and {count} rows of b"
            )
