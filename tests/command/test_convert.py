import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from support import ROOT, chain, krylith, read, refusal, write


def test_rows_come_out_sorted_and_summed_with_b():
    a = sp.csr_matrix(([1, 1.5, 2.5, 1j, 1, 5], [1, 0, 0, 2, 0, 1], [0, 3, 6, 6]), (3, 3))
    b = np.arange(6, dtype=np.float32).reshape(3, 2)
    write("in put.h5", compression="gzip", K=a, b=b)
    krylith("convert 'in put.h5' out.h5", ranks=3)
    converted = read("out.h5", "A")
    assert converted.has_canonical_format
    assert np.array_equal(converted.toarray(), a.toarray())
    assert np.array_equal(read("out.h5", "b"), b)
    with h5py.File("out.h5") as file:
        assert file.attrs["krylith_format_version"] == 1


def test_matrix_market_from_scipy_is_read():
    half = sp.random(30, 30, 0.2, random_state=0) * (1 + 2j)
    scipy.io.mmwrite("a.mtx", half + half.conj().T, symmetry="hermitian")
    krylith("convert a.mtx out.h5", ranks=3)
    assert np.array_equal(read("out.h5", "A").toarray(), scipy.io.mmread("a.mtx").toarray())


def test_a_dense_matrix_keeps_its_shape_and_type():
    a = (np.arange(35).reshape(5, 7) * (1 - 1j)).astype(np.complex64)
    write("in.h5", M=a, other=chain(3), b=np.ones(3))
    krylith("convert in.h5:/M out.h5", ranks=2)
    assert read("out.h5", "A").dtype == a.dtype
    assert np.array_equal(read("out.h5", "A"), a)


def test_a_matrix_behind_an_external_link_is_read():
    write("parts.h5", K=chain(9))
    with h5py.File("in.h5", "w") as file:
        file["A"] = h5py.ExternalLink("parts.h5", "/K")
    krylith("convert in.h5 out.h5", ranks=2)
    assert (read("out.h5", "A") != chain(9)).nnz == 0
    assert "also uses" in refusal("convert in.h5 parts.h5")


@pytest.mark.parametrize(
    ("words", "clue"),
    [
        ("missing.h5 out.h5", "missing.h5: No such file"),
        ("in.h5:/columns out.h5 --layout csr", "csc_matrix"),
        ("in.h5:/words out.h5", "in.h5:/words holds neither"),
        ("in.h5:/bad out.h5", "finite"),
        ("in.h5 ./in.h5", "also uses"),
        ("in.h5 missing/out.h5", "no folder"),
        ("cut.h5 out.h5", "truncated"),
    ],
)
def test_bad_input_gets_one_message_and_damages_nothing(words, clue, tmp_path):
    write("in.h5", A=chain(4), columns=chain(4).tocsc(), words=np.array([b"a"]), bad=chain(4) * np.inf)
    (tmp_path / "cut.h5").write_bytes((tmp_path / "in.h5").read_bytes()[:3000])
    (tmp_path / "out.h5").write_text("earlier")
    assert clue in refusal(f"convert {words}")


def test_lzf_is_read():
    write("in.h5", compression="lzf", A=chain(4000))
    krylith("convert in.h5 out.h5", ranks=2)
    assert (read("out.h5", "A") != chain(4000)).nnz == 0


def test_a_filter_that_hdf5_lacks_is_named():
    with h5py.File("in.h5", "w") as file:
        dataset = file.create_dataset("A", (2, 2), "f8", chunks=(2, 2), compression=32015, allow_unknown_filter=True)
        dataset.id.write_direct_chunk((0, 0), bytes(32))
    assert "filter" in refusal("convert in.h5 out.h5")


def test_julias_booleans_are_read():
    with h5py.File("in.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"A", h5py.h5t.STD_B8LE, h5py.h5s.create_simple((3, 3)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.eye(3, dtype="u1"), h5py.h5t.STD_B8LE)
    krylith("convert in.h5 out.h5", ranks=2)
    assert np.array_equal(read("out.h5", "A"), np.eye(3))


@pytest.mark.parametrize("kind", ["poisson", "diffusion", "convection"])
def test_generate_makes_the_systems_in_inputs(kind):
    krylith(f"generate {kind} 12 -o out.h5", ranks=3)
    assert abs(read("out.h5", "A") - read(ROOT / f"inputs/{kind}.h5", "A")).max() < 1e-11
    assert np.array_equal(read("out.h5", "b"), np.ones(12**3))
