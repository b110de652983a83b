"""Files, through the readers and writers of the krylith command."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from . import _core
from ._arrays import as_array, is_sparse, on_host, rows_of
from ._kind import Csr, wide_type
from ._matrix import TURN
from ._ranks import Ranks

FileName = str | os.PathLike[str]

# In the order of FileObject::Values.
_TYPES = [np.dtype(name) for name in ("float64", "complex128", "float32", "complex64", "int64", "uint64")]


class DiskError(_core.MachineError, OSError):
    """A write failed."""


def save(file: FileName, A: Any = None, b: Any = None, *, comm: Any = None, **others: Any) -> None:
    """Writes a system for `krylith solve`, and any other matrices and arrays under their keywords.

    A name that ends in .mtx, .npy, .txt or .csv takes one of them, in that format. An earlier file is replaced only
    once the new one is whole. With `comm`, each rank passes its rows.
    """
    given = {"A": A, "b": b, **others}
    ranks = Ranks(comm, *given.values())
    with ranks.agreement():
        objects = {name: _storable(name, value) for name, value in given.items() if value is not None}
        if not Path(file).parent.is_dir():
            raise FileNotFoundError(f"cannot write {file}: there is no folder {Path(file).parent}")
    ranks.require_same("what to save", list(objects))
    types = {name: np.result_type(*ranks.gather(_stored_type(name, value))) for name, value in objects.items()}
    with ranks.agreement():
        arrays = {name: _arrays_of(value, types[name]) for name, value in objects.items()}
    described = [
        (name, value.shape, _TYPES.index(types[name]), [(array.ctypes.data, array.size) for array in arrays[name]])
        for name, value in objects.items()
    ]
    try:
        with _turn():
            _core.save(ranks.handle, os.fsencode(file), described)
    except _core.MachineError as error:
        raise DiskError(str(error)) if "cannot write" in str(error) else error from None
    except ValueError as error:
        raise (OSError if str(error).startswith("cannot write") else ValueError)(str(error)) from None


def load(file: FileName, *, comm: Any = None) -> dict[str, Any]:
    """Reads the matrices, as SciPy CSR, and the numeric arrays of a file, by name: "A", "b", "x" and so on.

    It takes every format that the krylith command does, and "FILE:/PATH" for just one object.
    With `comm`, each rank gets an even share of the rows of each.
    """
    ranks = Ranks(comm)
    with ranks.agreement():
        name = os.fsdecode(file)
        if ":/" not in name and not glob.has_magic(name) and not os.path.exists(name + ".00000"):
            os.close(os.open(name, os.O_RDONLY | os.O_NONBLOCK))  # for Python's own kinds of OSError
    try:
        with _turn():
            objects = _core.load(ranks.handle, os.fsencode(name))
    except ValueError as error:
        advice = ". With that flag, krylith convert makes a native file of it" if " --" in str(error) else ""
        raise ValueError(f"{error}{advice}") from None
    with ranks.agreement():
        return {os.fsdecode(key): _loaded(shape, _TYPES[kind], *buffers) for key, shape, kind, *buffers in objects}


@contextmanager
def _turn() -> Iterator[None]:
    """h5py may use the very HDF5 that the library does, which is not always safe for threads, so its lock is held."""
    with TURN, getattr(sys.modules.get("h5py._objects"), "phil", nullcontext()):
        yield


def _storable(name: str, value: Any) -> Any:
    if is_sparse(value):
        shape, *parts = rows_of(name, value)
        return Csr(shape, *map(on_host, parts))
    array = on_host(as_array(name, value))
    wide_type(name, array.dtype)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} has {array.ndim} dimensions, but must have 1 or 2")
    return array


def _stored_type(name: str, value: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = (value.values if is_sparse(value) else value).dtype.newbyteorder("=")
    if is_sparse(value) or (dtype not in _TYPES and dtype.kind not in "iu"):
        return wide_type(name, dtype)
    return dtype if dtype in _TYPES else np.dtype(np.int64)


def _arrays_of(value: Any, dtype: np.dtype[Any]) -> list[Any]:
    """Offsets, columns and values."""
    parts = value[1:] if is_sparse(value) else ((), (), value)
    kinds = (np.dtype(np.int64), np.dtype(np.int64), dtype)
    return [np.require(part, kind, ["F", "A"]) for part, kind in zip(parts, kinds, strict=True)]


def _loaded(shape: list[int], dtype: np.dtype[Any], offsets: Any, columns: Any, values: Any) -> Any:
    data, indptr = np.frombuffer(values, dtype), np.frombuffer(offsets, np.int64)
    if indptr.size == 0:
        return data.reshape(shape, order="F")
    return scipy.sparse.csr_matrix((data, np.frombuffer(columns, np.int64), indptr), tuple(shape))
