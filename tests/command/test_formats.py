"""Files of other programs give the matrix that was put in, or one message."""

from pathlib import Path

import foreign_files as foreign
import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from support import chain, krylith, read, refusal, write


def sample(rows, columns, scale=1):
    """Unsymmetric, with an empty row and an empty column, and exact in single precision."""
    values = np.random.default_rng(0).integers(-9, 9, (rows, columns)).clip(0) / 4
    values[2, :] = values[:, 1] = 0
    return sp.csr_matrix(values * scale)


WIDE, SQUARE, COMPLEX = sample(7, 11), sample(9, 9), sample(11, 7, 1 - 2j)
SYSTEM = sp.csr_matrix(SQUARE + 20 * sp.eye(9))
B = np.arange(1.0, 10)


def dense(a):
    return a.toarray() if sp.issparse(a) else a


def assert_holds(source, expected, ranks=3):
    krylith(f"convert {source} out.h5", ranks)
    assert np.array_equal(dense(read("out.h5", "A")), dense(expected))


def assert_solves(words):
    krylith(f"solve {words} -o x.h5 --device cpu", ranks=2)
    assert np.allclose(SYSTEM @ read("x.h5", "x").ravel(), B)


def group(a, attributes, **how):
    with h5py.File("in", "w") as file:
        foreign.compressed_group(file, "matrix", a, attributes, **how)


@pytest.mark.parametrize(
    ("a", "attributes", "how"),
    [
        (SQUARE.tocsc(), {"encoding-type": "csc_matrix", "shape": (9, 9)}, {}),
        (SQUARE.tocsc(), {"h5sparse_format": "csc", "h5sparse_shape": (9, 9)}, {}),
        (SQUARE > 1, {"h5sparse_format": "csr", "h5sparse_shape": (9, 9)}, {}),
        (WIDE, {"shape": (7, 11)}, {"base": 1}),
        (COMPLEX.tocsc(), {"shape": (11.0, 7.0)}, {"base": 1, "shape": (1, -1)}),
    ],
)
def test_scipy_groups_are_read(a, attributes, how):
    group(a, attributes, **how)
    assert_holds("in", a)


def test_the_shape_dataset_of_10x_decides_the_layout():
    with h5py.File("in", "w") as file:
        foreign.compressed_group(file, "matrix", WIDE.tocsc(), {})["shape"] = WIDE.shape
    assert_holds("in", WIDE)


def test_a_square_group_without_a_layout_needs_the_flag_in_every_command():
    group(SYSTEM.tocsc(), {"shape": (9, 9)})
    write("b.h5", load=B, unit=np.eye(9))
    assert "--layout csr or --layout csc" in refusal("convert in out.h5")
    assert "'coo'" in refusal("convert in out.h5 --layout coo")
    assert_holds("in --layout csr", SYSTEM.T)
    assert_solves("in --layout csc --rhs b.h5:/load")
    assert "9 x 9" in krylith("info in --layout csc").stdout
    krylith("gemm in b.h5:/unit --layout csc --device cpu -o c.h5", ranks=2)
    assert np.array_equal(read("c.h5", "C"), SYSTEM.toarray())


def save_v6(path, **variables):
    scipy.io.savemat(path, variables)


def save_v7(path, **variables):
    scipy.io.savemat(path, variables, do_compression=True)


@pytest.mark.parametrize("save", [foreign.matlab_hdf5, save_v7])
@pytest.mark.parametrize("a", [COMPLEX, sp.csr_matrix((4, 3)), WIDE.toarray(), COMPLEX.toarray()])
def test_matlab_variables_are_read(save, a):
    save("in.mat", K=a, title="text")
    assert_holds("in.mat", a)


@pytest.mark.parametrize("save", [foreign.matlab_hdf5, save_v6])
def test_a_matlab_system_is_solved(save):
    save("in.mat", A=SYSTEM, b=B.reshape(-1, 1), start=np.ones((1, 9)))
    assert_solves("in.mat --x0 in.mat:/start")


def test_the_fields_of_a_matlab_struct_have_paths():
    save_v7("in.mat", Problem={"A": WIDE, "mask": WIDE > 1, "counts": np.eye(3, dtype="i2")})
    assert "/Problem/A, /Problem/mask, /Problem/counts" in refusal("convert in.mat out.h5")
    assert_holds("in.mat:/Problem/mask", WIDE > 1)
    assert_holds("in.mat:/Problem/counts", np.eye(3))


def test_damaged_matlab_files_are_refused():
    save_v7("in.mat", A=chain(400))
    whole = Path("in.mat").read_bytes()
    Path("in.mat").write_bytes(whole[:-20])
    assert "in.mat is cut short" in refusal("convert in.mat out.h5")
    Path("in.mat").write_bytes(whole[:400] + bytes(200) + whole[600:])
    assert "in.mat" in refusal("convert in.mat out.h5")
    save_v6("in.mat", A=sp.csc_matrix(([1.0, 2.0], [0, 77], [0, 1, 2]), (2, 2)), B=np.array([[1, np.nan]]))
    assert "in.mat:/A: ir[1] is 77" in refusal("convert in.mat out.h5")
    assert "in.mat:/B(1, 2) is nan" in refusal("convert in.mat:/B out.h5")
    foreign.matlab_hdf5("in.mat", A=np.array([[1, 2, 3], [4, np.inf, 6]]).T)
    assert "in.mat:/A[1, 1] is inf" in refusal("convert in.mat out.h5")


@pytest.mark.parametrize("form", ["CSR", "CSC", "DCSR", "DCSC", "COOR", "COOC", "DMATR", "DMATC"])
def test_binsparse_matrices_are_read(form):
    foreign.binsparse("in", COMPLEX, form)
    assert_holds("in", COMPLEX)


@pytest.mark.parametrize("form", ["CVEC", "DVEC"])
def test_binsparse_vectors_are_read(form):
    write("a.h5", A=SYSTEM)
    foreign.binsparse("in", B.reshape(-1, 1), form)
    assert_solves("a.h5 --rhs in:/")


@pytest.mark.parametrize(
    ("structure", "mirror"),
    [
        ("symmetric_lower", np.transpose),
        ("hermitian_upper", lambda a: a.conj().T),
        ("skew_symmetric_lower", lambda a: -a.T),
    ],
)
def test_binsparse_structures_and_iso_values_are_expanded(structure, mirror):
    pattern = sp.tril(SQUARE, -1) if structure.endswith("lower") else sp.triu(SQUARE, 1)
    half = (pattern.toarray() != 0) * (2 + 3j)
    foreign.binsparse("in", half, "CSC", iso=True, structure=structure)
    assert_holds("in", half + mirror(half))


@pytest.mark.parametrize(
    ("descriptor", "clue"),
    [
        ({"format": "BCSR"}, "'BCSR'"),
        ({"format": 3}, "unusable attribute"),
        ({"shape": []}, "'shape'"),
        ({"shape": [9, 4]}, "but the matrix has 4 columns"),
        ({"structure": "symmetric_lower"}, "below the diagonal and above it"),
        ({"data_types": {"values": "complex[float64]"}}, "in:/values has"),
    ],
)
def test_bad_binsparse_descriptors_are_refused(descriptor, clue):
    foreign.binsparse("in", SQUARE, "COO", **descriptor)
    assert clue in refusal("convert in out.h5")


def test_a_binsparse_fill_value_must_be_zero():
    foreign.binsparse("in", SQUARE, "CSR", fill=True)
    with h5py.File("in", "r+") as file:
        file["fill_value"] = [7.0]
    assert "in:/fill_value is 7" in refusal("convert in out.h5")


@pytest.mark.parametrize(
    ("a", "index", "scalar"),
    [(WIDE, ">i4", ">f4"), (WIDE, ">i8", ">f8"), (COMPLEX, ">i4", ">c16"), (COMPLEX.toarray(), ">i8", ">c16")],
)
def test_petsc_matrices_are_read_with_their_right_hand_side(a, index, scalar):
    b = a @ np.ones(a.shape[1])
    Path("in").write_bytes(foreign.petsc(a, [2, 1], b, index=index, scalar=scalar))
    assert_holds("in", a)
    assert np.array_equal(read("out.h5", "b"), b)


def test_petsc_vectors_are_found_by_their_place():
    Path("system").write_bytes(foreign.petsc(SYSTEM, B, -B))
    Path("matrix").write_bytes(foreign.petsc(SYSTEM))
    Path("vector").write_bytes(foreign.petsc(B))
    assert_solves("system --x0 system:/3")
    assert_solves("matrix --rhs vector")
    assert "--rhs" in refusal("solve matrix")


def test_petsc_entries_are_counted_past_the_overflow_of_the_header():
    """The file is a hole but for its ends."""
    rows, length = 5, 2**30
    with open("in", "wb") as file:
        file.write(np.array([foreign.PETSC_MATRIX, rows, length, rows * length] + [length] * rows).astype(">i4"))
        file.seek(12 * rows * length, 1)
        file.write(foreign.petsc(B))
    assert f"{rows * length} stored entries" in krylith("info in", ranks=2).stdout
    assert_holds("in:/b", B)
    Path("in").unlink()


@pytest.mark.parametrize(
    ("place", "number", "clue"),
    [
        (1, 2**31 - 1, "claims to be 2147483647 x 9"),
        (4 + 8, -3, "row 8 has the length -3"),
        (4 + 8, 1, "damaged or cut short"),
        (4 + 9 + 24, 977, "in:/A: column index 24 is 977"),
        (4 + 9 + 25, 0x7FF00000, "value 0 (from 0) is inf"),
    ],
)
def test_damaged_petsc_files_are_refused(place, number, clue):
    words = np.frombuffer(foreign.petsc(chain(9)), ">i4").copy()
    words[place] = number
    words.tofile("in")
    assert clue in refusal("convert in out.h5")


@pytest.mark.parametrize(
    ("shape", "attributes", "expected"),
    [
        ((12, 3), {"timestepping": 0}, np.arange(36.0)),
        ((6, 3, 2), {"complex": 1}, np.arange(36.0).view(complex)),
        ((2, 9, 2), {"complex": 1, "timestepping": 1}, np.arange(36.0).view(complex).reshape(2, 9).T),
    ],
)
def test_petsc_hdf5_vectors_lose_their_blocks(shape, attributes, expected):
    with h5py.File("in", "w") as file:
        file["Vec_0x84000000_0"] = np.arange(36.0).reshape(shape)
        file["Vec_0x84000000_0"].attrs.update(attributes)
    assert_holds("in", expected, ranks=4)


@pytest.mark.parametrize(("ranks", "base"), [(1, 0), (3, 1), (6, 0)])
def test_row_blocks_are_read_on_any_number_of_ranks(ranks, base):
    b = np.outer(B, [1, 2j])
    foreign.row_blocks(SYSTEM, b, [0, 1, 1, 5, 7, 9], base)
    assert_holds("part_*.h5", SYSTEM, ranks)
    assert np.array_equal(read("out.h5", "b"), b)


def test_row_blocks_are_solved_and_never_overwritten():
    foreign.row_blocks(SYSTEM, B, [0, 4, 9])
    assert_solves("part_*.h5")
    assert "also uses" in refusal("solve part_*.h5 -o part_7.h5")
    assert "also uses" in refusal("convert part_?.h5 part_0.h5")


def test_gaps_and_overlaps_between_row_blocks_are_refused():
    foreign.row_blocks(SYSTEM, B, [0, 3, 6, 9])
    assert "no file matches piece_*.h5" in refusal("convert piece_*.h5 out.h5")
    assert "rows 3 to 5, before part_14.h5" in refusal("convert part_[01]*.h5 out.h5")
    assert "rows 6 to 8, after part_7.h5" in refusal("convert part_?.h5 out.h5")
    with h5py.File("part_7.h5", "r+") as file:
        file["A"].attrs["row_offset"] = 2
    assert "part_0.h5 and part_7.h5 overlap" in refusal("convert part_*.h5 out.h5")
    write("part_7.h5", A=SYSTEM[3:6])
    assert "part_7.h5:/A needs an integer attribute 'row_offset'" in refusal("convert part_*.h5 out.h5")


@pytest.mark.parametrize(
    ("a", "name"),
    [
        (WIDE / 3, "a.mtx"),
        (COMPLEX / 3, "a.mtx.gz"),
        (COMPLEX.toarray() * -1e-300 / 7, "a.mtx"),
        (B[:2, None], "a.mtx"),
    ],
)
def test_matrix_market_is_written_without_loss(a, name):
    write("in.h5", A=a)
    krylith(f"convert in.h5 {name}", ranks=3)
    assert np.array_equal(dense(scipy.io.mmread(name)), dense(a))
    assert_holds(name, a, ranks=2)
    assert "also uses" in refusal(f"convert {name} {name}")
