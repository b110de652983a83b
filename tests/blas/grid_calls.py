"""A ScaLAPACK program. It runs the cases that its arguments name, on grids of all shapes.

Every rank draws the same matrices, and judges its own entries. Rank 0 prints how many calls we should have taken.
"""

import ctypes
import itertools
import os
import sys

import numpy as np
from arrays import TYPES, noise, times, tolerance, with_op

ctypes.CDLL(os.environ["SCALAPACK"], ctypes.RTLD_GLOBAL)
PROCESS = ctypes.CDLL(None)


def call(name, *arguments):
    """Passes everything by address, as Fortran does."""
    arrays = [np.array(given, np.int32) if isinstance(given, int | list) else given for given in arguments]
    PROCESS[name + "_"](*(x.encode() if isinstance(x, str) else ctypes.c_void_p(x.ctypes.data) for x in arrays))


def integers(count):
    return [np.zeros(1, np.int32) for _ in range(count)]


RANK, RANKS = integers(2)
call("blacs_pinfo", RANK, RANKS)


class Grid:
    def __init__(self, number, ranks):
        """`ranks` is a matrix of some of the job's ranks."""
        self.number, self.shape = number, ranks.shape
        (context,) = integers(1)
        call("blacs_get", 0, 0, context)
        call("blacs_gridmap", context, np.asfortranarray(ranks, np.int32), self.shape[0], *self.shape)
        self.context = int(context[0])
        places = np.argwhere(ranks == RANK)
        self.place = tuple(places[0]) if len(places) else None


def grids():
    """By rows, by columns, and one in reverse that leaves a rank out. Rank 0 is in all."""
    ranks = np.arange(RANKS[0])
    rows = 2 if len(ranks) % 2 == 0 else 1
    by_rows = ranks.reshape(rows, -1)
    for number, arranged in enumerate((by_rows, by_rows.T, ranks[-2::-1].reshape(-1, 1))):
        if arranged.size > 0:
            grid = Grid(number, arranged)
            yield grid
            if grid.place:
                call("blacs_gridexit", grid.context)


class Matrix:
    """`values` at `corner` of a larger matrix. A source of -1 copies that dimension to all."""

    def __init__(self, grid, values, corner, blocks, sources, first_blocks=None):
        self.window = tuple(slice(first, first + length) for first, length in zip(corner, values.shape, strict=True))
        self.whole = np.full([part.stop + 2 for part in self.window], 7, values.dtype)
        self.whole[self.window] = values
        self.own = []
        for axis, length in enumerate(self.whole.shape):
            first = (first_blocks or blocks)[axis]
            owners = (np.maximum(0, 1 + (np.arange(length) - first) // blocks[axis]) + sources[axis]) % grid.shape[axis]
            self.own.append(np.flatnonzero((owners == grid.place[axis]) | (sources[axis] < 0)))
        self.local = np.full((len(self.own[0]) + 3, len(self.own[1])), 7, values.dtype, order="F")
        self.local[:-3] = self.whole[np.ix_(*self.own)]
        head = [2 if first_blocks else 1, grid.context, *self.whole.shape, *(first_blocks or ())]
        self.arguments = (self.local, corner[0] + 1, corner[1] + 1, [*head, *blocks, *sources, len(self.local)])

    def error(self, expected):
        """Infinite if an entry outside the window has changed."""
        whole, inside = self.whole.astype(np.result_type(self.whole, expected)), np.zeros(self.whole.shape, bool)
        whole[self.window], inside[self.window] = expected, True
        errors, inside = abs(self.local[:-3] - whole[np.ix_(*self.own)]), inside[np.ix_(*self.own)]
        return np.inf if errors[~inside].any() or (self.local[-3:] != 7).any() else errors.max(initial=0)


def draw(random, low, high):
    return random.integers(low, high, 2).tolist()


def on_each_grid(check, count):
    taken = 0
    for grid in grids():
        for number, letter in zip(range(count if grid.place else 0), itertools.cycle(TYPES)):
            taken += check(grid, np.random.default_rng([number, grid.number]), letter, number + grid.number)
    return taken


def check_gemm(grid, random, letter, number):
    """One in three has aligned rectangles, and one in three PBLAS's longer descriptors."""

    def matrix(values):
        blocks, corner = draw(random, 1, 9), draw(random, 0, 12)
        if number % 3 == 0:
            corner = [first // block * block for first, block in zip(corner, blocks, strict=True)]
        if number % 3 < 2:
            return Matrix(grid, values, corner, blocks, draw(random, 0, grid.shape))
        return Matrix(grid, values, corner, blocks, draw(random, -1, grid.shape), draw(random, 1, 20))

    m, n, k = random.integers(1, 50, 3).tolist()
    ops = [str(op) for op in random.choice(list("NTC"), 2)]
    a, b, c = (noise(random, shape, letter) for shape in ((m, k), (k, n), (m, n)))
    alpha, beta = noise(random, 1, letter), noise(random, 1, letter) * TYPES[letter](number % 2)
    expected = alpha * times(a, b) + beta * c
    given = [matrix(values) for values in (with_op(a, ops[0]), with_op(b, ops[1]), c if beta else c * np.nan)]
    call(f"p{letter}gemm", *ops, m, n, k, alpha, *given[0].arguments, *given[1].arguments, beta, *given[2].arguments)
    assert given[2].error(expected) <= tolerance(letter, k), (grid.shape, letter, number)
    return 1


def gemm():
    return on_each_grid(check_gemm, 12)


def system(grid, random, a, *sides):
    """A, IPIV and right-hand sides, at offsets that LU allows."""
    block = int(random.integers(1, 40))
    corner, sources = [block * blocks for blocks in draw(random, 0, 3)], draw(random, 0, grid.shape)
    given_a = Matrix(grid, a, corner, [block, block], sources)
    b_sources = [(sources[0] + corner[0] // block - 1) % grid.shape[0], 0]
    given_b = [Matrix(grid, b, [block, 5], [block, 3 + b.shape[1] // 8], b_sources) for b in sides]
    return given_a, np.full(len(given_a.own[0]) + block, -1, np.int32), *given_b


def check_gesv(grid, random, letter, number):
    """P A = L U with entries of L well below 1, so that partial pivoting must find just these factors."""
    n, sides = (150, 70)[number % 2], (3, 2100, 1, 0, 7, 2)[number]
    lower = np.tril(noise(random, (n, n), letter), -1) / 16
    upper = np.triu(noise(random, (n, n), letter)) / 16 + np.eye(n)
    swaps = random.integers(np.arange(n), n)
    a = times(lower + np.eye(n), upper).astype(TYPES[letter])
    for i in reversed(range(n)):
        a[[i, swaps[i]]] = a[[swaps[i], i]]
    x = noise(random, (n, 3), letter)
    b, later_b = (times(with_op(a, op), x).astype(a.dtype) for op in "nc")
    repeated = np.arange(sides) % 3
    given_a, pivots, given_b, later_b = system(grid, random, a, b[:, repeated], later_b)
    info = np.ones(1, np.int32)

    call(f"p{letter}gesv", n, sides, *given_a.arguments, pivots, *given_b.arguments, info)
    assert info == 0
    assert given_a.error(lower + upper) <= tolerance(letter, n)
    assert given_b.error(x[:, repeated]) <= tolerance(letter, n)
    rows, top = given_a.own[0], given_a.window[0].start
    inside = np.flatnonzero((rows >= top) & (rows < top + n))
    assert np.array_equal(pivots[inside], swaps[rows[inside] - top] + top + 1)
    assert (pivots[: len(rows)][rows < top] == -1).all()

    call(f"p{letter}getrs", "C", n, 3, *given_a.arguments, pivots, *later_b.arguments, info)
    assert info == 0
    assert later_b.error(x) <= tolerance(letter, n)
    return 1


def gesv():
    return on_each_grid(check_gesv, 4)


def check_singular(grid, random, letter, _):
    a, b = noise(random, (90, 90), letter), noise(random, (90, 2), letter)
    a[:, 70] = 0
    given_a, pivots, given_b = system(grid, random, a, b)
    (info,) = integers(1)
    call(f"p{letter}gesv", 90, 2, *given_a.arguments, pivots, *given_b.arguments, info)
    assert info == 71
    assert given_b.error(b) == 0
    return 0


def singular():
    return on_each_grid(check_singular, 1)


def check_short_leading_dimension(grid, random, letter, _):
    given_a, pivots, given_b = system(grid, random, noise(random, (90, 90), letter), noise(random, (90, 2), letter))
    if grid.place == (0, 0):
        given_a.arguments[3][8] = 1
    (info,) = integers(1)
    call(f"p{letter}gesv", 90, 2, *given_a.arguments, pivots, *given_b.arguments, info)
    assert info == -609
    return 0


def short_leading_dimension():
    return on_each_grid(check_short_leading_dimension, 1)


def check_unlike_beta(grid, random, letter, _):
    """ScaLAPACK forbids this, but programs get away with it: each process scales its own entries."""
    a = noise(random, (20, 20), letter)
    given = [Matrix(grid, values, [0, 0], [4, 4], [0, 0]) for values in (a, np.eye(20, dtype=a.dtype), a)]
    alpha, beta = np.ones(1, a.dtype), np.array(2.0 ** sum(grid.place), a.dtype)
    call("psgemm", "N", "N", *[20] * 3, alpha, *given[0].arguments, *given[1].arguments, beta, *given[2].arguments)
    assert given[2].error(a + beta * a) <= tolerance(letter, 20)
    return 0


def unlike_beta():
    return on_each_grid(check_unlike_beta, 1)


def check_large(grid, random, letter, _):
    """Above the usual threshold, with one block for each rank."""
    a = noise(random, (510, 510), "c")
    given = [Matrix(grid, values, [0, 0], [256, 256], [0, 0]) for values in (a, np.eye(510, dtype=a.dtype), a * 0)]
    one = np.ones(1, a.dtype)
    call("pcgemm", "N", "N", *[510] * 3, one, *given[0].arguments, *given[1].arguments, one, *given[2].arguments)
    assert given[2].error(a) == 0, (letter, grid.shape)
    return 1


def large():
    return on_each_grid(check_large, 1)


if __name__ == "__main__":
    total = sum(globals()[name]() for name in sys.argv[1:])
    if RANK == 0:
        print(f"{total} calls", flush=True)
    call("blacs_exit", 0)
