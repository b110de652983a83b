"""What Krylith needs of a library of arrays. `Kind` itself is NumPy with SciPy, and the others derive from it."""

import copy
import ctypes
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import scipy.sparse

from ._memory import Packed

REAL = np.dtype(np.float64)
COMPLEX = np.dtype(np.complex128)
INT64 = np.dtype(np.int64)

Function = Callable[[Any], Any]


class Csr(NamedTuple):
    """Rows in three arrays of one kind. They may be unsorted, and have repeats."""

    shape: tuple[int, ...]
    offsets: Any
    columns: Any
    values: Any


def wide_type(name: str, dtype: Any) -> np.dtype[Any]:
    """The one of the library's two scalars that holds `dtype`."""
    for wide in (REAL, COMPLEX):
        if np.can_cast(dtype, wide):
            return wide
    raise TypeError(f"{name} has the dtype {dtype}, which does not fit float64 or complex128")


def require_matrix(name: str, shape: Sequence[int]) -> None:
    if len(shape) != 2:
        raise ValueError(f"{name} has the shape {tuple(shape)}, but must be a matrix")


def unknown_type(name: str, value: object) -> TypeError:
    kind = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
    return TypeError(
        f"{name} is a {kind}, but must be an array or a matrix of NumPy, SciPy, CuPy, PyTorch, JAX or PETSc"
    )


class Kind:
    """The library, the device and the precision of one of the caller's objects."""

    name = "NumPy"
    gpu = False
    single = False  # whether results have less than double precision
    xp: Any = np

    def beside(self, matrix: "Kind") -> "Kind":
        """The kind of x, if this is that of b."""
        return matrix.for_arrays() if type(self) is Kind else self

    def for_arrays(self) -> "Kind":
        """The kind of x, if this is that of A, and b is NumPy's."""
        return self

    def dtype(self, array: Any) -> np.dtype[Any]:
        dtype: np.dtype[Any] = array.dtype
        return dtype

    def is_sparse(self, value: Any) -> bool:
        return hasattr(value, "tocsr")

    def operator(self, value: Any, *, even_with_entries: bool = False) -> Any:
        """The value as an object with `matvec`, or None if it is a matrix."""
        return value if hasattr(value, "matvec") else None

    def attached(self) -> dict[str, Any]:
        """What a matrix knows beside its entries, as arguments of a Solver."""
        return {}

    def require_constant(self, name: str, value: Any) -> None:
        """Refuses a value whose derivatives would be lost."""

    def dense(self, name: str, value: Any) -> Any:
        """As an array, where it already lies."""
        if self.is_sparse(value):
            return value.toarray()
        if isinstance(value, np.ma.MaskedArray) and value.mask.any():
            raise ValueError(f"{name} has masked entries; fill them first")
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            return np.from_dlpack(value)
        _require_array(name, value)
        return np.asarray(value)

    def rows(self, name: str, matrix: Any) -> Csr:
        """Of a sparse or dense matrix, where it already lies. The caller's own is never changed."""
        if not self.is_sparse(matrix):
            matrix = self.dense(name, matrix)
        wide = wide_type(name, matrix.dtype)
        require_matrix(name, matrix.shape)
        if not self.is_sparse(matrix):
            matrix = self._sparse().csr_matrix(matrix.astype(wide, copy=False))
        csr = _in_native_order(matrix).tocsr()
        used = slice(None if self.gpu else csr.nnz)  # SciPy allows spare room behind the entries
        return Csr(csr.shape, csr.indptr, csr.indices[used], csr.data[used])

    def multiplier(self, name: str, matrix: Any) -> Function:
        """Multiplies a vector by a sparse or dense matrix."""
        dot: Function = matrix.dot
        return dot

    def _sparse(self) -> Any:
        return scipy.sparse

    def to_host(self, array: Any) -> Any:
        return array

    def adopt(self, array: Any) -> Any:
        """One of NumPy's, or of this library's, as an array on this device."""
        return np.asarray(array)

    def pack(self, array: Any, dtype: np.dtype[Any], *, fresh: bool = False) -> Packed:
        """It is copied only if it must be, or is to be `fresh`: one that may be written."""
        array = np.array(array, dtype, order="F") if fresh else np.asarray(array, dtype, order="F")
        if array.ctypes.data % dtype.itemsize != 0:
            array = array.copy(order="F")
        return Packed(array.ctypes.data, array.shape, dtype, gpu=False, array=array)

    def zeros(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Packed:
        return self.pack(self.xp.zeros(shape, dtype, order="F"), dtype)

    def unpack(self, packed: Packed) -> Any:
        """What the library has written, as an array in the caller's precision."""
        return packed.array

    def result(self, array: Any) -> Any:
        """Such an array as the caller's object."""
        return array

    def apply(self, function: Function, x: Packed, y: Packed) -> None:
        """Sets the library's y to a function of its x. The function gets a copy, which it may change or keep."""
        _seen(y)[:] = function(_seen(x).copy())


def _seen(packed: Packed) -> Any:
    if packed.size == 0:
        return np.empty(0, packed.dtype)
    return np.frombuffer(memoryview((ctypes.c_char * packed.nbytes).from_address(packed.address)), packed.dtype)


def _require_array(name: str, value: Any) -> None:
    """NumPy would go through anything that has a length item by item, which for a foreign matrix takes for ever."""
    if any(hasattr(value, hook) for hook in ("__array__", "__array_interface__", "__array_struct__")):
        return
    if isinstance(value, str | bytes) or not isinstance(value, Sequence | memoryview):
        try:
            memoryview(cast(bytes, value))
        except TypeError:
            raise unknown_type(name, value) from None
    elif len(value) > 0 and hasattr(value[0], "__len__") and not isinstance(value[0], str | bytes):
        _require_array(f"{name}[0]", value[0])


def _in_native_order(matrix: Any) -> Any:
    """SciPy keeps arrays that come big-endian from a file as they are, but cannot convert or compute with them."""
    swapped = {
        name: array.astype(array.dtype.newbyteorder("="))
        for name, array in getattr(matrix, "__dict__", {}).items()
        if isinstance(array, np.ndarray) and not array.dtype.isnative
    }
    if not swapped:
        return matrix
    native = copy.copy(matrix)
    vars(native).update(swapped)
    return native
