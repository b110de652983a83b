"""What helps a preconditioner, checked on all ranks and handed to a solver or an eigensolver."""

from typing import Any

import numpy as np

from . import _arrays as arrays
from . import _core
from ._matrix import Matrix
from ._mesh import Mesh
from ._ranks import Ranks


class Hints:
    """Each of the four may be None. Creation is collective."""

    def __init__(
        self, matrix: Matrix, ranks: Ranks, near_null: Any, fields: Any, coordinates: Any, gradient: Any
    ) -> None:
        with ranks.agreement():
            if near_null is not None:
                near_null = arrays.vectors("near_null", near_null, matrix.rows, matrix.dtype)
            if fields is not None:
                fields = arrays.on_host(arrays.as_array("fields", fields))
                if fields.dtype.kind not in "biu" or fields.shape != (matrix.rows,):
                    raise ValueError(f"fields must be {matrix.rows} integers, one for each row")
                fields = np.clip(fields, -1, np.iinfo(np.intc).max).astype(np.intc)
                fields = arrays.HOST.pack(fields, fields.dtype)
        self._near_null, self._fields = near_null, fields
        self._mesh = Mesh(coordinates, gradient, ranks)

    def give(self, solver: "_core._Common") -> None:
        if self._near_null is not None:
            solver.set_stream(self._near_null.stream)
            solver.set_near_null(self._near_null.span, self._near_null.columns)
        if self._fields is not None:
            solver.set_fields(self._fields.span)
        self._mesh.give(solver)
