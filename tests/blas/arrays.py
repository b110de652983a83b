"""Random operands, and their truth. That takes no BLAS call, which the library under test would get."""

import numpy as np

TYPES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}


def noise(random, shape, letter):
    values = random.uniform(-1, 1, shape)
    return (values + 1j * random.uniform(-1, 1, shape) if letter in "cz" else values).astype(TYPES[letter])


def times(a, b):
    wide = np.result_type(a, b, np.float64)
    return np.einsum("ik,kj->ij", a.astype(wide), b.astype(wide))


def with_op(matrix, op):
    return {"n": matrix, "t": matrix.T, "c": matrix.conj().T}[op.lower()]


def tolerance(letter, depth):
    """For a sum of so many terms of size 1. TF32 misses it by far."""
    return 4 * (depth + 2) * np.finfo(TYPES[letter]).eps
