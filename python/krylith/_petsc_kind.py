"""petsc4py's Mat and Vec. Each rank's share is taken as NumPy's, in host memory."""

from typing import Any

import numpy as np
from petsc4py import PETSc

from ._kind import Csr, Kind, unknown_type
from ._spelling import option_takes

# Those that are only multiplied by.
_OPERATORS = ("shell", "python", "mffd", "composite", "normal", "normalh", "schurcomplement", "lrc", "submatrix")


def communicator_of(value: Any) -> Any:
    """That of a PETSc object, or a PETSc.Comm, as mpi4py's. None if it has one rank, which then needs no mpi4py."""
    if not value:  # which is refused later
        return None
    comm = value if isinstance(value, PETSc.Comm) else value.getComm()
    return comm.tompi4py() if comm.getSize() > 1 else None


class Product:
    """A Mat as an operator on this rank's rows."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix
        self._x, self._y = matrix.createVecs()
        self.shape = matrix.getLocalSize()
        self.dtype = np.dtype(PETSc.ScalarType)

    def matvec(self, x: Any) -> Any:
        self._x.setArray(x)
        self._matrix.mult(self._x, self._y)
        return self._y.getArray(readonly=True).copy()

    def rmatvec(self, x: Any) -> Any:
        self._y.setArray(np.conj(x))
        self._matrix.multTranspose(self._y, self._x)
        return np.conj(self._x.getArray(readonly=True))


class Petsc(Kind):
    name = "PETSc"

    def __init__(self, value: Any) -> None:
        if not isinstance(value, PETSc.Mat | PETSc.Vec):
            raise unknown_type("an argument", value)
        if not value or value.getType() is None or (isinstance(value, PETSc.Mat) and not value.isAssembled()):
            raise ValueError(f"a {type(value).__name__} is not ready; create, fill and assemble it first")
        self._like = value

    def for_arrays(self) -> Kind:
        return Kind()

    def dtype(self, array: Any) -> np.dtype[Any]:
        return np.dtype(getattr(array, "dtype", PETSc.ScalarType))

    def is_sparse(self, value: Any) -> bool:
        return isinstance(value, PETSc.Mat) and "dense" not in value.getType()

    def operator(self, value: Any, *, even_with_entries: bool = False) -> Any:
        wanted = isinstance(value, PETSc.Mat) and (even_with_entries or value.getType() in _OPERATORS)
        return Product(value) if wanted else None

    def dense(self, name: str, value: Any) -> Any:
        if isinstance(value, PETSc.Vec):
            return value.getArray(readonly=True).copy()
        if self.is_sparse(value):
            raise TypeError(f"{name} is a sparse Mat, but must be a Vec or a dense Mat")
        return value.getDenseArray().copy()

    def rows(self, name: str, matrix: Any) -> Csr:
        """Collective, unless the matrix is an AIJ."""
        if isinstance(matrix, PETSc.Vec):
            raise ValueError(f"{name} is a Vec, but must be a matrix")
        aij = matrix if matrix.getType() in ("seqaij", "mpiaij") else matrix.convert("aij", PETSc.Mat())
        csr = Csr((aij.getLocalSize()[0], aij.getSize()[1]), *aij.getValuesCSR())
        if aij is not matrix:
            aij.destroy()  # on all ranks now, and not whenever each collects its garbage
        return csr

    def attached(self) -> dict[str, Any]:
        matrix, known = self._like, dict[str, Any]()
        if isinstance(matrix, PETSc.Vec):
            return known
        if matrix.getBlockSize() > 1 and option_takes("block-size", str(matrix.getBlockSize())):
            known["block_size"] = matrix.getBlockSize()
        for name, space in (("null_space", matrix.getNullSpace()), ("near_null", matrix.getNearNullSpace())):
            if space:
                vectors = [np.ones(matrix.getLocalSize()[0])] if space.hasConstant() else []
                vectors += [self.dense(name, vector) for vector in space.getVecs()]
                known[name] = np.column_stack(vectors) if vectors else None
        return known

    def result(self, array: Any) -> Any:
        """Collective. A Vec like the caller's, or a dense Mat. Complex values stay NumPy's in a real PETSc."""
        if not np.can_cast(array.dtype, PETSc.ScalarType, "same_kind"):
            return array
        if array.ndim == 1:
            vector = self._like.duplicate()
            vector.setArray(array)
            return vector
        sizes = ((len(array), PETSc.DECIDE), (PETSc.DECIDE, array.shape[1]))
        matrix = PETSc.Mat().createDense(sizes, comm=self._like.getComm()).setUp()
        matrix.getDenseArray()[...] = array
        matrix.assemble()
        return matrix
