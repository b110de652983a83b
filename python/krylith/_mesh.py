"""What a user knows of the mesh, checked on all ranks and handed to the library."""

from typing import Any

import numpy as np

from . import _arrays as arrays
from . import _core
from ._ranks import Ranks

MOST_DIMENSIONS = 3


def _real(name: str, array: Any) -> Any:
    """Packed. A complex array will do if it has no imaginary parts."""
    if arrays.wide_type(name, array.dtype) == arrays.COMPLEX and array.imag.any():
        raise TypeError(f"{name} has imaginary parts, but what describes a mesh must be real")
    return arrays.packed(name, array.real, arrays.REAL)


class Mesh:
    """This rank's shares of the coordinates and the gradient, either of which may be None. Creation is collective."""

    def __init__(self, coordinates: Any, gradient: Any, ranks: Ranks) -> None:
        self._points: Any = None
        self._gradient: list[Any] = []
        self._vertices = 0
        with ranks.agreement():
            points = None if coordinates is None else arrays.as_array(coordinates)
            if points is not None and points.ndim == 1:
                points = points[:, np.newaxis]
            if points is not None and (points.ndim != 2 or min(points.shape) > MOST_DIMENSIONS):
                raise ValueError(
                    f"coordinates has the shape {points.shape}, but needs a row for each node, and 1 to 3 columns"
                )
        shapes = [shape for shape in ranks.gather(None if points is None else points.shape) if shape]
        if shapes and all(0 in shape for shape in shapes):
            raise ValueError(f"coordinates has the shape {shapes[0]}, and so holds no point")
        transposed = any(columns > MOST_DIMENSIONS for _, columns in shapes)
        with ranks.agreement():
            if points is not None:
                self._points = _real("coordinates", points if transposed else points.T)
            if gradient is not None:
                self._keep_gradient(arrays.rows_of("gradient", gradient))

    def _keep_gradient(self, csr: Any) -> None:
        index = np.dtype(np.int32 if csr.indptr.dtype == csr.indices.dtype == np.int32 else np.int64)
        used = slice(None if arrays.on_gpu(csr) else csr.nnz)  # SciPy allows spare room behind the entries
        self._gradient = [
            arrays.packed("indptr", csr.indptr, index),
            arrays.packed("indices", csr.indices[used], index),
            _real("gradient", csr.data[used]),
        ]
        self._vertices = int(csr.shape[1])

    def give(self, solver: "_core._Common") -> None:
        if self._points is not None:
            solver.set_stream(arrays.current_stream(arrays.on_gpu(self._points)))
            solver.set_coordinates(arrays.span(self._points), self._points.shape[0])
        if self._gradient:
            offsets, columns, values = self._gradient
            solver.set_stream(arrays.current_stream(arrays.on_gpu(values)))
            wide = offsets.dtype == np.int64
            solver.set_gradient(arrays.span(offsets), arrays.span(columns), arrays.span(values), wide, self._vertices)
