"""The caller's arrays and matrices, of any kind, in the forms that the library takes.

Only NumPy and SciPy are imported beforehand: whoever passes an object of another package has imported that.
"""

from typing import Any

import numpy as np

from ._kind import Csr, Kind, unknown_type, wide_type
from ._memory import Packed

HOST = Kind()
_GPU_IN_DLPACK = 2


class _InPlace(Kind):
    """That of an array which is packed already."""

    def __init__(self, packed: Packed) -> None:
        self.gpu = packed.gpu

    def dense(self, name: str, value: Any) -> Any:
        return value

    def pack(self, array: Any, dtype: np.dtype[Any], *, fresh: bool = False) -> Packed:
        packed: Packed = array
        if packed.dtype != dtype or fresh:
            raise TypeError(f"a buffer of {packed.dtype} cannot be copied to one of {dtype}")
        return packed


def packages_of(value: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def kind_of(value: Any) -> Kind:
    """Of an array, a matrix or an operator. An operator of no known package may name a `device` of PyTorch or JAX."""
    if isinstance(value, np.ndarray):  # of which JAX has classes too
        return HOST
    if isinstance(value, Csr):
        return kind_of(value.values)
    if isinstance(value, Packed):
        return _InPlace(value)
    is_operator = hasattr(value, "matvec")
    device = getattr(value, "device", None) if is_operator else None
    packages = packages_of(value) & {"cupy", "cupyx"} or packages_of(device if is_operator else value)
    if packages & {"cupy", "cupyx"}:
        from ._cupy_kind import CuPy

        return CuPy()
    if "torch" in packages:
        from ._torch_kind import Torch

        return Torch.of(value)
    if packages & {"jax", "jaxlib"}:
        from ._jax_kind import Jax

        return Jax.of(device if is_operator else value)
    if "petsc4py" in packages:
        from ._petsc_kind import Petsc

        return Petsc(value)
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == _GPU_IN_DLPACK:
        raise unknown_type("an array on a GPU", value)
    return HOST


def is_sparse(value: Any) -> bool:
    return isinstance(value, Csr) or kind_of(value).is_sparse(value)


def as_array(name: str, value: Any) -> Any:
    """A dense array, where it already lies."""
    return kind_of(value).dense(name, value)


def on_host(array: Any) -> Any:
    return kind_of(array).to_host(array)


def moved(array: Any, kind: Kind) -> Any:
    """As an array of that kind. It goes through the host only from one package to another."""
    return kind.adopt(array if type(kind_of(array)) is type(kind) else on_host(array))


def dtype_of(array: Any) -> np.dtype[Any]:
    return kind_of(array).dtype(array)


def rows_of(name: str, matrix: Any) -> Csr:
    return matrix if isinstance(matrix, Csr) else kind_of(matrix).rows(name, matrix)


def packed(name: str, array: Any, dtype: np.dtype[Any], *, fresh: bool = False) -> Packed:
    if not np.can_cast(wide_type(name, dtype_of(array)), dtype) and dtype.kind != "i":
        raise TypeError(f"{name} is complex, but the solver is real; create it with dtype=complex")
    return kind_of(array).pack(array, dtype, fresh=fresh)


def has_wide_indices(csr: Csr) -> bool:
    return dtype_of(csr.offsets) != np.int32 or dtype_of(csr.columns) != np.int32


def packed_rows(name: str, csr: Csr, wide: bool, dtype: np.dtype[Any]) -> Csr:
    index = np.dtype(np.int64 if wide else np.int32)
    parts = (
        packed("offsets", csr.offsets, index),
        packed("columns", csr.columns, index),
        packed(name, csr.values, dtype),
    )
    return Csr(csr.shape, *parts)


def spans(rows: Csr) -> tuple[tuple[int, int], tuple[int, int], tuple[int, int], bool]:
    """Of packed rows, with whether their indices have 64 bits."""
    return rows.offsets.span, rows.columns.span, rows.values.span, has_wide_indices(rows)


def as_vectors(name: str, value: Any, rows: int) -> Any:
    """An array with one vector, or a column for each."""
    array = as_array(name, value)
    if array.ndim not in (1, 2) or array.shape[0] != rows:
        raise ValueError(f"{name} has the shape {tuple(array.shape)}, but A has {rows} rows; it must be (n,) or (n, k)")
    return array


def vectors(name: str, value: Any, rows: int, dtype: np.dtype[Any]) -> Packed:
    return packed(name, as_vectors(name, value, rows), dtype)
