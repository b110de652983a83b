"""Writes files as other programs do, and loads them on all ranks, each of which has its own copy."""

import io
import itertools
import struct
import tarfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import krylith

comm = pytest.importorskip("mpi4py.MPI").COMM_WORLD

RANDOM = np.random.RandomState(0)
A = sp.csr_matrix(RANDOM.randn(6, 6) * (RANDOM.rand(6, 6) < 0.4) + np.eye(6))
B = RANDOM.randn(6, 2)


def saved(save, *values, **options):
    buffer = io.BytesIO()
    save(buffer, *values, **options)
    return buffer.getvalue()


def loaded(content, name="input"):
    """All objects, whole and dense. Content of None is there already."""
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    objects = krylith.load(name, comm=comm).items()
    return {key: np.concatenate(comm.allgather(part.toarray() if sp.issparse(part) else part)) for key, part in objects}


def holds(content, name="input", **expected):
    found = loaded(content, name)
    assert list(found) == list(expected)
    for key, value in expected.items():
        np.testing.assert_array_equal(found[key], value.toarray() if sp.issparse(value) else value)


def refused(content, clue, name="input"):
    with pytest.raises(ValueError, match=clue):
        loaded(content, name)


def tar(members, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def cards(numbers, across, form):
    numbers = np.ascontiguousarray(numbers)
    words = [form % number for number in (numbers.view(float) if numbers.dtype == complex else numbers).ravel()]
    return ["".join(words[k : k + across]) for k in range(0, len(words), across)]


def harwell_boeing(kind, a, vectors=(), vector_kind="F"):
    """Its fields touch where a number is negative or has two digits."""
    a = sp.csc_matrix(a)

    def values(numbers):
        return [line.replace("E", "D") for line in cards(numbers, 3, "%23.16E")]

    parts = [
        cards(a.indptr + 1, 5, "%2d"),
        cards(a.indices + 1, 7, "%1d"),
        [] if kind[0] in "pP" else values(a.data),
        [],
    ]
    for vector in vectors:
        if sp.issparse(vector):
            parts[3] += cards(vector.indptr + 1, 5, "%2d") + cards(vector.indices + 1, 7, "%1d") + values(vector.data)
        else:
            parts[3] += values(vector.T)
    head = [
        "% a title".ljust(72) + "KEY",
        "".join(f"{count:14}" for count in [sum(map(len, parts)), *map(len, parts)]),
        kind.ljust(14) + "".join(f"{count:14}" for count in [*a.shape, a.nnz, 0]),
        "(5I2)           (7i1)           (1P,3D23.16)        (3(1PD23.16))",
    ]
    if vectors:
        head.append(f"{vector_kind:14}{vectors[0].shape[1]:14}{getattr(vectors[0], 'nnz', 0):14}")
    return "\n".join(head + [line for part in parts for line in part]) + "\n"


def hypre_parts(stem, value, cuts, base=0):
    for part, (first, end) in enumerate(itertools.pairwise(cuts)):
        rows = f"{first + base} {end + base - 1}"
        if sp.issparse(value):
            block = value[first:end].tocoo()
            entries = zip(block.row + first + base, block.col + base, block.data, strict=True)
            lines = [f"{rows} {rows}"] + [f"{i} {j} {x:.17e}" for i, j, x in entries]
        else:
            lines = [rows] + [f"{i + base} {value[i]:.17e}" for i in range(first, end)]
        Path(f"{stem}.{part:05}").write_text("\n".join(lines) + "\n")


def without_diagonal_blocks(a, block):
    blocks = np.array([a[k : k + block, k : k + block].toarray() for k in range(0, a.shape[0], block)])
    return sp.bsr_matrix((a - sp.block_diag(blocks)).toarray(), blocksize=(block, block)), blocks


def amgx_binary(a, b, x, block):
    rest, diagonal = without_diagonal_blocks(a, block)
    header = [1, 1, 1, 16 * np.iscomplexobj(b), 1, block, block, len(diagonal), len(rest.indices)]
    arrays = [rest.indptr.astype("i4"), rest.indices.astype("i4"), rest.data, diagonal, b, x]
    return b"%%NVAMGBinary\n" + struct.pack("9I", *header) + b"".join(array.tobytes() for array in arrays)
