"""What a user knows of the mesh, checked on all ranks and handed to the library."""

from typing import Any

import numpy as np

from . import _arrays as arrays
from . import _core
from ._kind import COMPLEX, REAL, Csr, wide_type
from ._memory import Packed
from ._ranks import Ranks

MOST_DIMENSIONS = 3


def _real(name: str, array: Any) -> Any:
    """A complex array will do if it has no imaginary parts."""
    if wide_type(name, arrays.dtype_of(array)) == COMPLEX and array.imag.any():
        raise TypeError(f"{name} has imaginary parts, but what describes a mesh must be real")
    return array.real


class Mesh:
    """This rank's shares of the coordinates and the gradient, either of which may be None. Creation is collective."""

    def __init__(self, coordinates: Any, gradient: Any, ranks: Ranks) -> None:
        self._points: Packed | None = None
        self._gradient: Csr | None = None
        with ranks.agreement():
            points = None if coordinates is None else arrays.as_array("coordinates", coordinates)
            if points is not None and points.ndim == 1:
                points = points[:, np.newaxis]
            if points is not None and (points.ndim != 2 or min(points.shape) > MOST_DIMENSIONS):
                raise ValueError(
                    f"coordinates has the shape {tuple(points.shape)}, "
                    "but needs a row for each node, and 1 to 3 columns"
                )
        shapes = [shape for shape in ranks.gather(None if points is None else tuple(points.shape)) if shape]
        if shapes and all(0 in shape for shape in shapes):
            raise ValueError(f"coordinates has the shape {shapes[0]}, and so holds no point")
        transposed = any(columns > MOST_DIMENSIONS for _, columns in shapes)
        with ranks.agreement():
            if points is not None:
                self._points = arrays.packed(
                    "coordinates", _real("coordinates", points if transposed else points.T), REAL
                )
            if gradient is not None:
                csr = arrays.rows_of("gradient", gradient)
                csr = csr._replace(values=_real("gradient", csr.values))
                self._gradient = arrays.packed_rows("gradient", csr, arrays.has_wide_indices(csr), REAL)

    def give(self, solver: "_core._Common") -> None:
        if self._points is not None:
            solver.set_stream(self._points.stream)
            solver.set_coordinates(self._points.span, self._points.shape[0])
        if self._gradient is not None:
            solver.set_stream(self._gradient.values.stream)
            solver.set_gradient(*arrays.spans(self._gradient), self._gradient.shape[1])
