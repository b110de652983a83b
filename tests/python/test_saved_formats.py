"""The files of NumPy, SciPy, SuiteSparse, hypre, AmgX, Octave and MATLAB -v4, and Harwell-Boeing."""

import bz2
import gzip
import io
import lzma
import pickle
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from helpers import launched
from saved_files import (
    A,
    B,
    amgx_binary,
    comm,
    harwell_boeing,
    holds,
    hypre_parts,
    loaded,
    refused,
    saved,
    tar,
    without_diagonal_blocks,
)

MARKET = saved(scipy.io.mmwrite, A, precision=17)


def test_npy_in_every_type_order_and_version():
    codes = ["c8", "?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g", "c16", "G"]
    for code in codes if comm.size == 1 else codes[:1]:
        for order in "<>":
            values = (abs(20 * B) if "u" in code else 20 * B + (1j if code[0] in "cG" else 0)).astype(order + code)
            for array in (values, np.asfortranarray(values), values[:, 0]):
                holds(saved(np.save, array), A=array)
    for version in [(2, 0), (3, 0)]:
        holds(saved(np.lib.format.write_array, B, version=version), A=B)
    long = np.asfortranarray(np.arange(30_000.0).reshape(-1, 3))
    holds(gzip.compress(saved(np.save, long), 1), A=long)


def test_npy_that_holds_no_matrix():
    whole = saved(np.save, B)
    refused(saved(np.save, A), "pickled")
    refused(pickle.dumps(B), "pickle")
    refused(saved(np.save, np.ones((2, 2, 2))), "3 dimensions")
    refused(saved(np.save, np.array(["a"])), "no type of numbers")
    refused(saved(np.save, np.ones(2, "f8,f8")), "structured")
    refused(saved(np.save, [1, np.nan]), "number 1 .* nan")
    refused(whole[:-1], "cut short")
    refused(whole + whole, "goes on after")
    refused(whole.replace(b"(6, 2), }" + b" " * 13, b"(6, 20000000000000), }"), "promises")


def test_save_npz_in_each_format():
    for a in (A, A[:4] * (1 + 2j), sp.csr_matrix((6, 6))):
        blocks, diagonals = a.tobsr((2, 3)), a.todia()
        blocks_by_columns, diagonals_by_columns = blocks.copy(), diagonals.copy()
        blocks_by_columns.data, diagonals_by_columns.data = (
            np.asfortranarray(blocks.data),
            np.asfortranarray(diagonals.data),
        )
        for stored in (a, a.tocsc(), a.tocoo(), blocks, diagonals, blocks_by_columns, diagonals_by_columns):
            for compressed in (False, True) if comm.size == 1 else (True,):
                holds(saved(sp.save_npz, stored, compressed=compressed), A=a)
    padded = sp.dia_matrix(([[np.nan, 1, 2, 9], [3, 4, np.inf, 9]], [1, -1]), (3, 3))
    holds(saved(sp.save_npz, padded), A=[[0, 1, 0], [3, 0, 2], [0, 4, 0]])


def test_savez_names_its_arrays():
    holds(saved(np.savez, K=A.toarray(), K_b=B, note="text", step=3), K=A, K_b=B)
    arrays = {"data": A.data, "indices": A.indices, "indptr": A.indptr, "shape": A.shape}
    holds(saved(np.savez_compressed, **arrays, format="csr", b=B), A=A, b=B)
    refused(saved(np.savez, **arrays), "CSR or CSC")
    refused(saved(np.savez, **arrays | {"indices": A.indices + 1}, format="csr"), "is 6, but an index")
    refused(saved(np.savez, **arrays | {"indptr": A.indptr[::-1]}, format="csr"), "first offset")
    refused(saved(np.savez, **arrays | {"shape": (2**40, 2**40)}, format="csr"), "do not fit")
    refused(saved(np.savez, A=A, b=B), "save_npz")
    assert np.array_equal(loaded(None, "input:/b")["b"], B)


def test_damage_to_a_compressed_file_is_noticed():
    b = np.arange(20_000.0)
    plain = saved(np.save, b)
    for content in (saved(np.savez, b=b), gzip.compress(plain, 0), gzip.compress(tar({"b.npy": plain}, "w"), 0)):
        refused(content.replace(struct.pack("d", 9000), struct.pack("d", 9001)), "CRC|damaged")
        refused(content[:-100], "cut short")


def test_any_compression_and_archive_is_unpacked():
    for compress in (bz2.compress, lzma.compress):
        holds(compress(MARKET), A=A)
    for mode in ("w", "w:bz2", "w:xz"):
        holds(
            tar({"A.mtx": MARKET, "README": b"A system.\n", "run/b.csv": saved(np.savetxt, B, delimiter=",")}, mode),
            A=A,
            b=B,
        )
    refused(tar({"one/A.mtx": MARKET, "two/A.mtx": MARKET}), "several members")
    refused(tar({"xl/workbook.xml": b"<xml>"}), "save its sheet as CSV")


def test_suitesparse_archives_with_their_extra_members():
    b = saved(scipy.io.mmwrite, B, precision=17)
    extras = {"k_2/k_2_b.mtx": b, "k_2/k_2_nodename.txt": b"1\n2\n", "k_2/._k_2.mtx": b"\0\5\26\7"}
    holds(tar(extras | {"k_2/k_2_M.mtx": MARKET, "k_2/k_2.mtx": MARKET}), b=B, M=A, A=A)
    rb = {"k_2/k_2.txt": b"% name: k_2\n", "k_2/k_2.rb": harwell_boeing("rua", A).encode()}
    holds(tar(rb | extras), A=A, b=B)
    holds(tar(rb | {"k_2/k_2_b.rb": harwell_boeing("rra", B).encode()}), A=A, b=B)


def test_bombs_are_refused_by_their_start():
    header = tar({"a/a.mtx": b"1"}, "w")[:512].replace(b"00000000001\0", b"70000000000\0", 1)
    header = header[:148] + b"%06o\0 " % (sum(header[:148] + header[156:]) + 8 * 32) + header[156:]
    refused(gzip.compress(header + MARKET * 100), "unpacks to more than")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for k in range(4097):
            archive.writestr(str(k), "")
    refused(buffer.getvalue(), "more than 4096 members")


def test_harwell_boeing_of_each_type():
    low, complex_low = sp.tril(A, -1), sp.tril(A, -1) * (1 + 2j)
    holds(harwell_boeing("RUA", A), A=A)
    holds(harwell_boeing("rra", A[:4]).replace("\n", "\r\n"), A=A[:4])
    holds(harwell_boeing("RSA", sp.tril(A)), A=sp.tril(A) + low.T)
    holds(harwell_boeing("RZA", low), A=low - low.T)
    holds(harwell_boeing("CHA", complex_low), A=complex_low + complex_low.conj().T)
    holds(harwell_boeing("PSA", low), A=(low + low.T) != 0)
    holds(harwell_boeing("RUA", A, [B, 2 * B, 3 * B], "FGX"), A=A, b=B, x0=2 * B, x=3 * B)
    holds(harwell_boeing("CUA", A * 1j, [sp.csc_matrix(B * 1j), B + 1j], "MNX"), A=A * 1j, b=B * 1j, x=B + 1j)
    for a in (A, -abs(A) * 1e-120):  # SciPy's fields are narrower than it says
        scipy.io.hb_write("scipy.rua", a.tocsc())
        holds(None, "scipy.rua", A=a)


def test_fortran_formats_are_read_as_fortran_does():
    def diagonal(form, line):
        return f"title\n 3 1 1 1\nRUA 2 2 2\n(3I2) (2I2) {form}\n 1 2 3\n 1 2\n{line}\n"

    for form, line, expected in [
        ("(1P2E10.2)", "  1.50E+01      15.0", [15, 1.5]),
        ("(2F4.2)", "1234-1.5", [12.34, -1.5]),
        ("(-1P,2F5.1)", "  1.5  2.5", [15, 25]),
        ("(2(1X,E9.3))", " 0.150-300 0.150E 02", [1.5e-301, 15]),
        ("(2E10.3)", "-0.150E+01-0.250E+01".ljust(72) + "CARD0007", [-1.5, -2.5]),
    ]:
        holds(diagonal(form, line), A=np.diag(expected))
    refused(diagonal("(2E10.2)", "         4         5"), "line 7: '4' has no decimal point")
    refused(diagonal("(2E10.2)", "  1.50E+01"), "line 7: .* ends early")
    refused(diagonal("(2E10.2)", "  1.50E+01  1.5")[:-1], "cut short")
    refused(diagonal("(2A10)", ""), "line 4: .* Fortran format")
    refused(diagonal("(2E10.2)", "").replace("2 2 2", "2 2 999999999999"), "more than a text")


def test_elements_are_assembled_and_vectors_have_files_of_their_own():
    holds(
        "t\n 3 1 1 1\nRSE 3 2 4 6\n(3I2) (4I2) (6F3.0)\n 1 3 5\n 1 2 3 2\n 1. 2. 3. 4. 5. 6.\n",
        A=[[1, 2, 0], [2, 9, 5], [0, 5, 4]],
    )
    holds("t\nrhsrd case1    r   3   1   3\n(3F3.0)\n 1. 2. 3.\n", A=[1, 2, 3])


def test_hypre_parts_go_by_any_of_their_names():
    for base in (0, 1):
        hypre_parts("IJ.A", A, [0, 2, 2, 5, 6], base)
        hypre_parts("IJ.b", B[:, 0], [0, 0, 1, 6], base)
        for ending in ("", ".00000", ".*"):
            holds(None, "IJ.A" + ending, A=A)
            holds(None, "IJ.b" + ending, A=B[:, 0])
    holds(tar({path.name[3:]: path.read_bytes() for path in sorted(Path().glob("IJ.*"))}), A=A, b=B[:, 0])
    holds("0 1 0 1\n0 0 1.0 , 2.0\n1 1 3.0 , 0.0\n", A=np.diag([1 + 2j, 3]))
    holds("0 1\n2 0 2 1\n0 1.0 2.0\n1 3.0 4.0\n", "v.00000", A=[[1, 2], [3, 4]])
    refused("0 1 0 1\n0 0 1.0e+01\n1 1 3.0e+0", "line 3: .* cut short")
    refused("0 2\n0 1.0\n1 3.0\n", "has 2 of them", "v.00000")
    refused("0 2\n0 1.0\n1 3.0\n1 3.0\n", "some rows twice", "v.00000")
    refused("1 2 1 2\n1 1 1.0\n", "earlier run", "IJ.A.00004")
    Path("IJ.A.00003").unlink()
    refused(None, "IJ.A.00003 is missing", "IJ.A")
    Path("IJ.A.00004").unlink()
    refused(None, "is a part missing", "IJ.A")


def test_amgx_systems_as_text_and_binary():
    rest, diagonal = without_diagonal_blocks(A, 2)
    entries = saved(scipy.io.mmwrite, rest.tocoo(), precision=17).decode()
    blocks, b, x = (saved(np.savetxt, part).decode() for part in (diagonal.reshape(-1, 4), *B.T))
    for line, length in (("%%AMGX 2 diagonal rhs solution", ""), ("%%NVAMG 2 2 diagonal sorted rhs solution", "6\n")):
        text = entries.replace("\n%", "\n" + line, 1) + blocks + length + b + length + x
        holds(text, A=A, b=B[:, 0], x=B[:, 1])
        refused(text + "1\n", "AmgX line promise")
    holds(
        "%%MatrixMarket matrix coordinate complex symmetric\n%%AMGX base0 rhs\n2 2 1\n1 0 1 2\n3 4\n5 6\n",
        A=[[0, 1 + 2j], [1 + 2j, 0]],
        b=[3 + 4j, 5 + 6j],
    )
    for factor, block in ((1, 1), (1j, 3)):
        content = amgx_binary(A * factor, *(B.T * factor), block)
        holds(content, A=A * factor, b=B[:, 0] * factor, x=B[:, 1] * factor)
        refused(content[:-8], "cut short")


def test_matlab_4():
    variables = {"A": A, "Z": A * (1 + 2j), "b": B, "c": B * 1j + 1, "k": np.arange(6, dtype="i2").reshape(3, 2)}
    content = saved(scipy.io.savemat, {"note": "text"} | variables, format="4")
    holds(content, **variables)
    refused(content[:-1], "cut short")
    holds(struct.pack(">5i2s2f", 1010, 2, 1, 0, 2, b"b", 1.5, -2), b=[[1.5], [-2]])


def test_octave_text():
    variables = [
        "A\n# type: sparse complex matrix\n# nnz: 2\n# rows: 2\n# columns: 2\n2 1 (1,-2)\n1 2 (3,0)",
        "s\n# type: scalar struct\n# ndims: 2\n 1 1\n# length: 1\n# name: b\n# type: scalar\n7",
        "t\n# type: string\n# elements: 1\n# length: 2\nab",
        "b\n# type: matrix\n# rows: 2\n# columns: 2\n 1 2\n 3 4.5",
        "D\n# type: diagonal matrix\n# rows: 2\n# columns: 2\n5\n6",
        "k\n# type: int32 matrix\n# ndims: 2\n 2 2\n  1\n  2\n  3\n  4",
        "r\n# type: double_range\n# base, limit, increment\n1 5 2",
    ]
    text = "# Created by Octave 7.3.0, Thu Jan 01 00:00:00 2026 UTC\n" + "".join(
        f"# name: {v}\n\n\n" for v in variables
    )
    holds(text, A=[[0, 3], [1 - 2j, 0]], b=[[1, 2], [3, 4.5]], D=np.diag([5, 6]), k=[[1, 3], [2, 4]], r=[[1, 3, 5]])
    refused(text.replace(" 3 4.5", ""), "cut short")


@pytest.mark.skipif(comm.size > 1, reason="this is that run")
def test_all_holds_on_three_ranks():
    files = [__file__, Path(__file__).with_name("test_tables.py")]
    launched(3, sys.executable, "-B", "-m", "mpi4py", "-m", "pytest", "-qx", "-p", "no:cacheprovider", *files)
