"""Arrays as the library takes them: by their addresses, in the memory of the host or of a GPU."""

import ctypes
import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._core import MachineError


@dataclass(frozen=True)
class Packed:
    """An array that lies column after column. It is complete once `stream` has done the work that it now holds."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    gpu: bool
    stream: int = 0
    array: Any = None  # that has the memory
    export: object = None  # the DLPack capsule that keeps it in place

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def columns(self) -> int:
        return 1 if len(self.shape) == 1 else self.shape[1]

    @property
    def span(self) -> tuple[int, int]:
        return self.address, self.size


class _Tensor(ctypes.Structure):
    """DLPack's DLTensor."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_contents_of = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def address_in(capsule: object) -> int:
    """Of the row-major array in a DLPack capsule. The capsule is not consumed, and frees the export when it goes."""
    tensor = _Tensor.from_address(_contents_of(capsule, b"dltensor"))
    shape: list[int] = tensor.shape[: tensor.ndim]
    if tensor.strides and 0 not in shape:
        for axis, length in enumerate(shape):
            if length > 1 and tensor.strides[axis] != math.prod(shape[axis + 1 :]):
                raise ValueError("an array has a custom layout in memory; give it the default, which is row-major")
    return int(tensor.data + tensor.byte_offset)


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def wait(stream: int) -> None:
    _check(_driver().cuStreamSynchronize(ctypes.c_void_p(stream)))


def copy(to: int, source: int, size: int, stream: int | None) -> None:
    """Copies bytes after the work on a CUDA stream, and waits. Without a stream, both addresses are the host's."""
    if size == 0:
        return
    if stream is None:
        ctypes.memmove(to, source, size)
        return
    pointer = ctypes.c_void_p
    _check(_driver().cuMemcpyAsync(pointer(to), pointer(source), ctypes.c_size_t(size), pointer(stream)))
    wait(stream)


def _check(status: int) -> None:
    if status != 0:
        raise MachineError(f"CUDA's driver gave the error {status} while an array was copied")
