"""Input past a stated limit is refused before it costs time, memory or the stack."""

import gzip
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from support import chain, krylith, read, refusal, write

BANNER = b"%%MatrixMarket matrix coordinate real general\n"


def test_deep_groups_are_not_searched():
    write("in.h5", K=chain(3))
    with h5py.File("in.h5", "r+") as file:
        file.create_group("g/" * 66)
    assert "nested more than 64 deep" in refusal("info in.h5", ranks=1)
    assert "3 x 3" in krylith("info in.h5:/K").stdout


def test_links_in_a_circle_are_passed_over():
    write("in.h5", K=chain(3))
    with h5py.File("in.h5", "r+") as file:
        file["g/hard"] = file["/"]
        file["g/soft"], file["g/far"] = h5py.SoftLink("/g/soft"), h5py.ExternalLink("in.h5", "/g/far")
    krylith("convert in.h5 out.h5")
    assert (read("out.h5", "A") != chain(3)).nnz == 0


def test_deep_matlab_cells_are_refused():
    scipy.io.savemat("in.mat", {"A": np.eye(2)})
    cell = struct.pack("<10I", 6, 8, 1, 0, 5, 8, 1, 1, 1 + (1 << 16), ord("c"))
    nest = b"".join(struct.pack("<II", 14, 48 * depth) + cell for depth in range(20_000, 0, -1))
    with open("in.mat", "ab") as file:
        file.write(nest + struct.pack("<II", 14, 0))
    assert "nested more than 64 deep" in refusal("info in.mat", ranks=1)


@pytest.mark.parametrize(
    ("head", "line", "clue"),
    [
        (BANNER + b"2 2 2\n", b"1 1 1\n", "holds 10003 or more"),
        (BANNER + b"2 2 2\n", b"% remark\n", "with only 0 entries"),
        (BANNER + b"2 2 2\n1 1 1\n2 2 1\n", b"       \n", "with only 2 entries"),
        (BANNER + b"2 2 9999\n", b"1 1 1" + b" " * 2**16 + b"\n", "256 bytes for each entry"),
        (b"", b"1 1 1\n", "unpacks to more than"),
        (BANNER, b"11111111", "a line of more than"),
    ],
    ids=["surplus", "comments", "blank lines", "padding", "no banner", "one line"],
)
def test_a_gzip_that_inflates_to_a_gigabyte_is_refused_by_its_start(head, line, clue):
    Path("in.gz").write_bytes(gzip.compress(head) + gzip.compress(line * (2**20 // len(line))) * 1024)
    assert clue in refusal("convert in.gz out.h5")


@pytest.mark.parametrize(
    "words",
    [
        "bench gemm --size 1000000 --device cpu",
        "bench lu --size 1000000 --device cpu",
        "bench basis --cells 1200 --size 1000 --device cpu",
    ],
)
def test_a_benchmark_that_cannot_fit_is_refused_before_it_starts(words):
    assert "does not fit" in krylith(words, status=3).stderr
