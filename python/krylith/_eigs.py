"""Eigenvalues."""

import cmath
import operator
from typing import Any, Literal, overload

import numpy as np
import scipy.sparse

from . import _arrays as arrays
from . import _core
from ._hints import Hints
from ._kind import COMPLEX, REAL
from ._matrix import TURN, Matrix, tolerance_for
from ._memory import Packed
from ._progress import Progress
from ._ranks import Ranks
from ._report import EigenReport, report_from, verified
from ._spelling import EIGS, WHICH

_BESIDE_SIGMA = {"LM": "nearest", "LR": "above", "LA": "above", "SR": "below", "SA": "below"}
_MOST = 500
# What SciPy needs for its inverses, and the value that asks for nothing.
_SCIPYS_OWN = {"Minv": None, "OPinv": None, "OPpart": None, "mode": "normal"}
_SPARE_STEPS = 5


def _word_for(which: str, sigma: complex | None) -> str:
    words = WHICH if sigma is None else _BESIDE_SIGMA
    if which in words or which in words.values():
        return words.get(which, which)
    if sigma is None:
        raise ValueError(f"which is {which!r}, but must be one of {', '.join(words)}")
    raise ValueError(f"which is {which!r}, but with sigma it must be LM for the nearest, LA for above, or SA for below")


def _mass(given: Any, ranks: Ranks) -> Matrix:
    """A vector is the diagonal."""
    with ranks.agreement():
        arrays.kind_of(given).require_constant("M", given)
        array = None if hasattr(given, "matvec") or arrays.is_sparse(given) else arrays.as_array("M", given)
    lengths = ranks.gather(-1 if array is None or array.ndim != 1 else len(array))
    if min(lengths) >= 0:
        rows = np.arange(lengths[ranks.rank] + 1)
        entries = (arrays.on_host(array), rows[:-1] + sum(lengths[: ranks.rank]), rows)
        given = scipy.sparse.csr_matrix(entries, (lengths[ranks.rank], sum(lengths)))
    return Matrix(given, ranks, name="M")


def _start(given: Any, matrix: Matrix) -> Packed:
    """For a real problem a complex vector gives the sum of its parts, and so a conjugate pair its real subspace."""
    given = arrays.as_array("v0", given)
    if matrix.dtype == REAL and arrays.dtype_of(given).kind == "c":
        given = given.real + given.imag
    return arrays.vectors("v0", given, matrix.rows, matrix.dtype)


def _find(
    A: Any, k: int, M: Any, sigma: Any, which: str, v0: Any, options: dict[str, Any], *, only_hermitian: bool
) -> Any:
    ranks = Ranks(options.pop("comm"), A)
    wants_vectors, wants_report = bool(options.pop("return_eigenvectors")), options.pop("return_report", False)
    progress = Progress(options.pop("verbose", False) and ranks.rank == 0)
    with ranks.agreement():
        monitor = progress.monitor(options.pop("callback", None), 1)
        kind = arrays.kind_of(A)
        kind.require_constant("A", A)
        options["rtol"] = tolerance_for(kind, options["rtol"])
        options |= {name: value for name, value in kind.attached().items() if name not in {"null_space", *options}}
        if not 1 <= operator.index(k) <= _MOST:
            raise ValueError(f"k is {k}, but must be from 1 to {_MOST}")
        shift = None if sigma is None else complex(sigma)
        if shift is not None and not cmath.isfinite(shift):
            raise ValueError(f"sigma is {sigma}, but must be finite")
        word = _word_for(which, shift)
        if isinstance(ncv := options["restart"], int) and ncv > k:  # which is all that SciPy asks
            options["restart"] = max(ncv, k + _SPARE_STEPS)
        for name, harmless in _SCIPYS_OWN.items():
            if (value := options.pop(name, None)) is not None and not (isinstance(value, str) and value == harmless):
                raise ValueError(f"{name} is not taken: A - sigma M is inverted from its entries, so leave it out")
    ranks.require_same("return_eigenvectors, M or sigma", (wants_vectors, M is not None, shift))
    mass = None if M is None else _mass(M, ranks)
    matrix = Matrix(A, ranks, mass.dtype if mass else None)
    known = [options.pop(name, None) for name in ("near_null", "fields", "coordinates", "gradient")]
    hints = Hints(matrix, ranks, *known)
    with ranks.agreement(), EIGS.errors():
        if mass and mass.rows != matrix.rows:
            raise ValueError(f"M has {mass.rows} rows, but A has {matrix.rows}")
        start = None if v0 is None else _start(v0, matrix)
        if mass and matrix.operator and str(options.get("transpose") or "none").lower() != "none":
            raise ValueError("transpose does not go with M and an operator A; pass the transposes of both")
        texts = matrix.options(options, mass.operator if mass else None)

    for each in filter(None, (matrix, mass)):
        each.pack(matrix.dtype)

    with TURN, EIGS.errors():
        with progress.timing(f"set-up of {matrix}"):
            core = (_core.RealEigensolver if matrix.dtype == REAL else _core.ComplexEigensolver)(ranks.handle, texts)
            hints.give(core)
            matrix.set_up(core)
            if mass:
                mass.set_as_mass(core)
        if start is not None:
            core.set_stream(start.stream)
            core.set_start(start.span, start.columns)
        hermitian = core.hermitian()
        if only_hermitian and not hermitian:
            raise ValueError(f"{'A or M' if mass else 'A'} is not symmetric or Hermitian; use eigs")
        dtype = matrix.dtype if hermitian else COMPLEX
        with ranks.agreement():
            vectors = kind.zeros((matrix.rows, operator.index(k)), dtype) if wants_vectors else None
        core.set_stream(vectors.stream if vectors else 0)
        place = vectors.span if vectors else None
        found, outcome = core.solve(operator.index(k), word, shift, place, dtype == REAL, monitor)

    order: Any = np.argsort(np.real(found), kind="stable") if only_hermitian else slice(len(found))
    for key in ("residuals", "relative_residuals", "conditions"):
        outcome[key] = np.array(outcome[key])[order] if outcome[key] else np.empty(0)
    report = report_from(outcome, EigenReport, EIGS)
    progress.conclude(report)
    values = np.real(found)[order] if hermitian else np.array(found, COMPLEX)
    parts = [kind.unpack(kind.pack(kind.adopt(values), values.dtype))]
    parts += [kind.result(kind.unpack(vectors)[:, order])] if vectors else []
    parts += [report] if wants_report else []
    return verified(report, tuple(parts) if len(parts) > 1 else parts[0])


@overload
def eigs(
    A: Any,
    k: int = ...,
    M: Any = ...,
    sigma: complex | None = ...,
    which: str = ...,
    *,
    return_report: Literal[True],
    **options: Any,
) -> tuple[Any, ...]: ...
@overload
def eigs(
    A: Any,
    k: int = ...,
    M: Any = ...,
    sigma: complex | None = ...,
    which: str = ...,
    *,
    return_eigenvectors: Literal[False],
    **options: Any,
) -> Any: ...
@overload
def eigs(
    A: Any, k: int = ..., M: Any = ..., sigma: complex | None = ..., which: str = ..., v0: Any = ..., **options: Any
) -> tuple[Any, Any]: ...
def eigs(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: complex | None = None,
    which: str = "LM",
    v0: Any = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float | None = None,
    return_eigenvectors: bool = True,
    *,
    comm: Any = None,
    **options: Any,
) -> Any:
    """Returns k eigenvalues of A x = w M x, the most wanted first, and their eigenvectors as columns.

    The values are real if the problem is Hermitian, and the vectors are then M-orthonormal, and real if it is real too.
    They are of A's kind and on its device. A, `comm`, `verbose` and `options` are as for `Solver`, with `coordinates`,
    `gradient`, `near_null` and `fields`. For the lowest modes of a structure, pass M and which="SA".

    Args:
        M: a matrix or an operator with the rows of A, or a vector of its diagonal. It may be singular.
        sigma: a real or complex number, around which the eigenvalues are sought.
        which: "LM" or "SM" for the largest or smallest magnitude, "LR" or "SR" (also "LA" or "SA") for the real part,
            "LI" or "SI" for the imaginary part; or a name that `krylith eigs --which` takes. With sigma it ranks
            1 / (w - sigma), as in SciPy: "LM" gives the nearest, "LA" those above, and "SA" those below.
        v0: a vector to start from, or a column for each of several.
        ncv: the size of a Krylov subspace.
        maxiter: the most steps of the basis, or of LOBPCG; 10000 by default.
        tol: converged means norm(A @ v - w * M @ v) <= tol * norm(w * M @ v) for each pair, up to rounding; 1e-8 by
            default, and 1e-6 if A is of PyTorch or JAX and has less than double precision.
        callback: gets a Status after each cycle or block iteration, and ends the solve by raising StopIteration.
        return_report: whether an EigenReport comes last in the result.

    Raises:
        NoConvergence: if the tolerance was not met, or the pairs could not be shown to be those asked for. Its `result`
            holds the best pairs.
    """
    named = {"restart": ncv, "max_iterations": maxiter, "rtol": tol or None, "return_eigenvectors": return_eigenvectors}
    return _find(A, k, M, sigma, which, v0, {**named, "comm": comm, **options}, only_hermitian=False)


def eigsh(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: float | None = None,
    which: str = "LM",
    v0: Any = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float | None = None,
    return_eigenvectors: bool = True,
    *,
    comm: Any = None,
    **options: Any,
) -> Any:
    """Like `eigs`, but it refuses a problem that is not symmetric or Hermitian, and the values come in rising order."""
    named = {"restart": ncv, "max_iterations": maxiter, "rtol": tol or None, "return_eigenvectors": return_eigenvectors}
    return _find(A, k, M, sigma, which, v0, {**named, "comm": comm, **options}, only_hermitian=True)
