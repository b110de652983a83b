"""A program that calls ?gemm. It runs the cases that its arguments name, and prints how many large calls it made."""

import ctypes
import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from arrays import TYPES, noise, times, tolerance, with_op

PROCESS = ctypes.CDLL(None)
CBLAS = {"row": 101, "column": 102, "n": 111, "t": 112, "c": 113}


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def padded(matrix, order):
    """A view of it within a larger array, which starts off the alignment of a complex number."""
    shape = (matrix.shape[0] + 3, matrix.shape[1] + 2)
    parts = 2 if np.iscomplexobj(matrix) else 1
    whole = np.full(shape[0] * shape[1] * parts + 1, 7, matrix.real.dtype)[1:].view(matrix.dtype)
    whole = whole.reshape(shape, order=order)
    whole[:-3, :-2] = matrix
    return whole, max(whole.strides) // whole.itemsize


def check_gemm(letter, interface, ops, shape, beta, seed=0):
    random = np.random.default_rng(seed)
    m, n, k = shape
    a, b, c = (noise(random, size, letter) for size in ((m, k), (k, n), (m, n)))
    alpha, beta = noise(random, 1, letter), noise(random, 1, letter) * TYPES[letter](beta)
    if beta == 0:
        c[:] = np.nan
    order = "C" if interface == "row" else "F"
    (given_a, lda), (given_b, ldb), (given_c, ldc) = (
        padded(matrix, order) for matrix in (with_op(a, ops[0]), with_op(b, ops[1]), c)
    )
    expected = given_c.copy()
    if interface == "fortran":
        integer, scalar = (lambda value: ctypes.byref(ctypes.c_int(value))), address
        function, leading = PROCESS[f"{letter}gemm_"], [op.encode() for op in ops]
    else:
        integer, scalar = int, address if letter in "cz" else lambda x: np.ctypeslib.as_ctypes_type(x.dtype)(x[0])
        function, leading = PROCESS[f"cblas_{letter}gemm"], [CBLAS[word.lower()] for word in (interface, *ops)]
    factors = (address(given_a), integer(lda), address(given_b), integer(ldb))
    function(*leading, *map(integer, shape), scalar(alpha), *factors, scalar(beta), address(given_c), integer(ldc))

    # A probe judges all entries at the cost of few operations.
    probe = np.eye(n) if n < 100 else random.choice([-1, 1], (n, 4)) / n**0.5
    truth = alpha * times(a, times(b, probe)) + (0 if beta == 0 else beta * times(c, probe))
    error = abs(times(given_c[:m, :n], probe) - truth).max()
    assert error <= tolerance(letter, k), (letter, interface, ops, shape, beta, error)
    expected[:m, :n] = given_c[:m, :n]
    assert np.array_equal(given_c, expected), "entries beside C have changed"
    return 1


def every_form():
    forms = itertools.product(TYPES, ("fortran", "column", "row"), itertools.product("nTc", "Ntc"), (0, 1))
    return sum(check_gemm(letter, interface, ops, (37, 29, 43), beta) for letter, interface, ops, beta in forms)


def odd_shapes():
    shapes = itertools.product((1, 2, 131), repeat=3)
    return sum(check_gemm("d", "row", ops, shape, 1) for shape in shapes for ops in ("nn", "tt"))


def many_tiles():
    forms = itertools.product("sz", ("fortran", "row"), ("nt", "cn"), (0, 1))
    return sum(check_gemm(letter, interface, ops, (301, 263, 283), beta) for letter, interface, ops, beta in forms)


def one():
    return check_gemm("d", "fortran", "nt", (301, 263, 283), 1)


def fill_gpu():
    """Takes all of its memory, as a program that uses CUDA itself may."""
    driver, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0) == 0
    assert driver.cuCtxSetCurrent(handle) == 0
    for bits in range(36, 19, -1):
        while driver.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(2**bits)) == 0:
            pass
    return 0


def beyond_the_pool():
    return sum(check_gemm(letter, "row", "tn", (1100, 1200, 2100), 1) for letter in "dc")


def threads():
    with ThreadPoolExecutor(4) as pool:
        return sum(pool.map(lambda seed: check_gemm("d", "column", "nt", (150, 140, 130), 1, seed), range(16)))


def fork():
    """A child takes over the first time, and the second time it must not."""
    for _ in range(2):
        if (child := os.fork()) == 0:
            os._exit(one() - 1)
        assert os.waitpid(child, 0)[1] == 0
        one()
    return 3


def numpy():
    """Its BLAS was opened with RTLD_LOCAL."""
    random = np.random.default_rng(0)
    for letter in TYPES:
        a, b = noise(random, (60, 50), letter), noise(random, (70, 50), letter)
        assert abs(a @ b.T - times(a, b.T)).max() <= tolerance(letter, 50)
    return len(TYPES)


if __name__ == "__main__":
    print(sum(globals()[name]() for name in sys.argv[1:]))
