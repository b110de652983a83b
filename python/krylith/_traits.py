"""What decides whether a set-up can serve a matrix again. It is found on the matrix's device, under jit too."""

from typing import Any

import numpy as np

from ._entries import Entries, Framework
from ._kind import REAL

_INT64 = np.dtype(np.int64)
# Odd numbers with well-mixed bits: the fractions of the golden ratio, of the root of 2 and of the root of 3.
_STEP, _FACTORS = 0x4F1BBCDCBFA53E0B, (0x6A09E667F3BCC909, 0x5DB3D742C265539D)
# Of the sum of a row's terms. An assembly's rounding stays below it, and the methods themselves allow 1e-12.
_ASYMMETRY = 1e-13


def _mixed(words: Any) -> Any:
    """A bijection of int64, in which each bit acts on all."""
    for factor in _FACTORS:
        words = (words ^ ((words >> 32) & 0xFFFFFFFF)) * factor
    return words ^ ((words >> 32) & 0xFFFFFFFF)


def _hash(kind: Framework, *arrays: Any) -> Any:
    """Of int64 vectors. The sum wraps around, and so does not depend on the order in which it is taken."""
    total = 0
    for words in arrays:
        total = _mixed(total + _mixed(words + (kind.arange(len(words), _INT64) + 1) * _STEP).sum())
    return total


def fingerprints(kind: Framework, entries: Entries) -> Any:
    """Two int64: for the pattern, and for the values."""
    values = entries.values.reshape(-1)
    parts = (values.real, values.imag) if kind.dtype(values).kind == "c" else (values,)
    of_values = _hash(kind, *(kind.bits(kind.cast(part, REAL)) for part in parts))
    indices = [kind.cast(part, _INT64) for part in entries[1:] if part is not None]
    return kind.xp.stack([_hash(kind, *indices) if indices else 0 * of_values, of_values])


def symmetries(kind: Framework, entries: Entries, count: int) -> Any:
    """Two bools: whether A is symmetric, and whether it is Hermitian. Its values have double precision.

    Both products with one random vector must agree in every row, to the rounding of that row's terms off the diagonal.
    So neither a penalty nor the size of the matrix can hide a single entry that differs from its mirror image.
    """
    xp, values = kind.xp, entries.values
    index = kind.arange(count, _INT64)
    probe = kind.cast(1 + kind.cast(_mixed((index + 1) * _STEP) & 0xFFFFFFFF, REAL) / 2**32, kind.dtype(values))[
        :, None
    ]
    if entries.columns is None:
        on_diagonal = index[:, None] == index
    else:
        entries = Entries(values, entries.columns, kind.row_of_each(entries))
        on_diagonal = entries.rows == entries.columns
    # Only the imaginary parts of the diagonal matter, and only beside the conjugate.
    entries = entries._replace(values=xp.where(on_diagonal, 0, values))
    direct, mirrored = kind.product(entries, probe), kind.product(entries, probe, transposed=True)
    allowed = _ASYMMETRY * kind.product(entries._replace(values=abs(entries.values)), probe.real)
    symmetric = (abs(direct - mirrored) <= allowed).all()
    if kind.dtype(values).kind != "c":
        return xp.stack([symmetric, symmetric])
    real_diagonal = (~on_diagonal | (abs(values.imag) <= _ASYMMETRY * abs(values.real))).all()
    return xp.stack([symmetric, (abs(direct - mirrored.conj()) <= allowed).all() & real_diagonal])
