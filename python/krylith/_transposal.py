"""Solving Aᵀ y = g with the set-up of A, where its symmetry allows. All is found on A's device, under jit too."""

from typing import Any

from ._entries import Entries, Framework
from ._fingerprints import random_vector
from ._kind import INT64

# Of the sum of a row's terms. An assembly's rounding stays below it, and the methods themselves allow 1e-12.
_ASYMMETRY = 1e-13


class Transposal:
    """Turns g into a right-hand side for A or, if `needs_transpose`, for Aᵀ, and that solution into y.

    A serves if it is symmetric or Hermitian once the rows that only fix a value are left out with their columns, as
    after Dirichlet conditions were put in. With A = [D 0; C S], y is [D⁻¹(g₁ - Cᵀz); z] for Sᵀ z = g₂, and so has no
    residual but that of z.
    """

    def __init__(self, kind: Framework, entries: Entries, count: int, *, singular: bool) -> None:
        """The values have double precision. No row of a `singular` matrix is left out, since its null spaces differ."""
        xp, values = kind.xp, entries.values
        if entries.columns is None:
            rows = kind.arange(count, INT64)[:, None]
            columns = rows.T
        else:
            rows, columns = kind.row_of_each(entries), entries.columns
            entries = Entries(values, columns, rows)

        def times(values: Any, x: Any, transposed: bool = False) -> Any:
            return kind.product(entries._replace(values=values), x, transposed=transposed, repeatable=False)

        probe = random_vector(kind, count)[:, None]
        ones = kind.cast(xp.ones_like(probe), kind.dtype(values))
        coupling = xp.where(rows == columns, 0, values)
        diagonal = times(values - coupling, ones)
        fixed = (times(abs(coupling), probe) == 0) & (diagonal != 0) & (not singular)
        self._has_fixed = kind.may_hold(fixed.any())
        free = xp.where(fixed[:, 0][columns], 0, coupling) if self._has_fixed else coupling

        # The two products must agree in every row, to the rounding of that row's terms off the diagonal. So neither a
        # penalty nor the size of the matrix can hide a single entry that differs from its mirror image.
        direct, mirrored = times(free, ones * probe), times(free, ones * probe, transposed=True)
        allowed = _ASYMMETRY * times(abs(free), probe)
        symmetric = hermitian = (abs(direct - mirrored) <= allowed).all()
        if kind.dtype(values).kind == "c":
            real_diagonal = fixed | (abs(diagonal.imag) <= _ASYMMETRY * abs(diagonal.real))
            hermitian = (real_diagonal & (abs(direct - mirrored.conj()) <= allowed)).all()

        self.needs_transpose = ~(symmetric | hermitian)
        self._kind, self._entries, self._divisors = kind, entries, xp.where(fixed, diagonal, 1)
        self._conjugate, self._fixed = hermitian & ~symmetric, fixed & ~self.needs_transpose

    def right_hand_side(self, g: Any) -> Any:
        return self._free_part(g)

    def solution(self, z: Any, g: Any) -> Any:
        z = self._free_part(z)
        if not self._has_fixed:
            return z
        rest = g - self._kind.product(self._entries, z, transposed=True)
        return self._kind.xp.where(self._fixed, rest / self._divisors, z)

    def _free_part(self, vectors: Any) -> Any:
        """For a Hermitian S, Sᵀ z = g is S conj(z) = conj(g)."""
        xp = self._kind.xp
        return xp.where(self._fixed, 0, xp.where(self._conjugate, vectors.conj(), vectors))
