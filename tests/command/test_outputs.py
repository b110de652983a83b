"""What an output may replace, and what it says of itself."""

import gzip
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from support import alone, chain, krylith, read, write

SOLVE = ["solve", "in.h5", "--device", "cpu"]


@pytest.fixture(autouse=True)
def _system(_in_scratch_folder):
    write("in.h5", A=chain(8), b=np.ones(8))


def refused(victim, *words):
    before = Path(victim).read_bytes()
    message = alone(*words, status=2).stderr
    assert Path(victim).read_bytes() == before
    return message


def as_an_earlier_output(path, **objects):
    write(path, **objects)
    with h5py.File(path, "r+") as file:
        file.attrs["krylith_format_version"] = 1


def test_no_piece_of_an_input_is_overwritten_however_far_away():
    Path("data").mkdir()
    Path("data/b.raw").write_bytes(np.ones(8).tobytes())
    Path("alias").symlink_to("data/b.raw")
    with h5py.File("data/source.h5", "w") as file:
        file.create_dataset("b", (8,), "f8", external=[(str(Path("data/b.raw").resolve()), 0, 64)])
    with h5py.File("data/middle.h5", "w") as file:
        layout = h5py.VirtualLayout((8,), "f8")
        layout[:] = h5py.VirtualSource("source.h5", "b", (8,))
        file.create_virtual_dataset("deep/b", layout)
        file["deep/back"] = h5py.ExternalLink("middle.h5", "/")
        file["deep/loop"] = file["deep"]
    with h5py.File("data/rhs.h5", "w") as file:
        file["b"] = h5py.ExternalLink("middle.h5", "/deep/b")
    for option, victim in [("-o", "alias"), ("--report", "data/source.h5"), ("--checkpoint", "data/middle.h5")]:
        assert "data/rhs.h5 keeps data in it" in refused(victim, *SOLVE, "--rhs", "data/rhs.h5:/b", option, victim)


def test_the_numbered_sources_of_a_virtual_dataset_are_pieces_too():
    for block in range(2):
        as_an_earlier_output(f"x{block}.h5", x=np.ones(4), residual_history=[1.0])
    with h5py.File("in.h5", "r+") as file:
        space = h5py.h5s.create_simple((8,), (h5py.h5s.UNLIMITED,))
        space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (4,), (4,))
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_virtual(space, b"x%b.h5", b"x", h5py.h5s.create_simple((4,)))
        h5py.h5d.create(file.id, b"history", h5py.h5t.NATIVE_DOUBLE, space, dcpl=creation)
    assert "keeps data in it" in refused("x1.h5", *SOLVE, "-o", "x1.h5")


@pytest.mark.parametrize(
    "words",
    [
        "solve in.h5 --device cpu -o",
        "eigs in.h5 --count 1 --device cpu -o",
        "basis in.h5 --size 2 --device cpu -o",
        "gemm in.h5 in.h5 --device cpu -o",
        "generate poisson 2 -o",
        "convert in.h5",
    ],
)
def test_a_command_replaces_its_own_output_until_something_is_added(words):
    for _ in range(2):
        alone(*words.split(), "out.h5")
    with h5py.File("out.h5", "r+") as file:
        file["mesh"] = [1, 2]
    assert "holds /mesh" in refused("out.h5", *words.split(), "out.h5")


@pytest.mark.parametrize("name", ["x.h5", "x.mtx"])
def test_an_output_that_does_not_name_its_command_is_known_by_its_datasets(name):
    as_an_earlier_output(name, x=np.ones(3), residual_history=[1.0], partition=[0, 0, 1])
    alone(*SOLVE, "-o", name)
    assert np.allclose(chain(8) @ (read(name, "x") if name == "x.h5" else scipy.io.mmread(name)), 1)


def test_other_data_are_not_replaced_though_they_look_like_results():
    write("grid.h5", x=np.ones(8))
    assert "/x was not written by" in refused("grid.h5", *SOLVE, "-o", "grid.h5")
    assert "holds /x" in refused("grid.h5", *SOLVE, "--report", "grid.h5")
    as_an_earlier_output("noted.h5", x=np.ones(3), residual_history=[1.0])
    with h5py.File("noted.h5", "r+") as file:
        file["x"].attrs["units"] = "K"
    assert "'units' of /x" in refused("noted.h5", *SOLVE, "-o", "noted.h5")
    alone("convert", "in.h5", "mine.h5")
    assert "not written by krylith generate" in refused("mine.h5", "generate", "poisson", "2", "-o", "mine.h5")
    scipy.io.mmwrite("other.mtx", chain(3))
    assert "Matrix Market" in refused("other.mtx", *SOLVE, "-o", "other.mtx")


def test_results_say_whether_they_converged():
    for limit, status in [(100, 0), (1, 1)]:
        more = ["--precond", "none", "--max-iterations", limit, "--report", "r.json", "--save-config", "saved"]
        alone(*SOLVE, "-o", "x.h5", *more, status=status)
        report = json.loads(Path("r.json").read_text())
        with h5py.File("x.h5") as file:
            for key in ("converged", "reason", "relative_residual"):
                assert file.attrs[key] == file["x"].attrs[key] == report[key]
        assert ("NOT converge" in Path("saved").read_text()) == (status == 1)
    write("long.h5", A=chain(500))
    alone("eigs", "long.h5", "--device", "cpu", "--max-iterations", 50, "-o", "modes.h5", status=1)
    with h5py.File("modes.h5") as file:
        assert file["eigenvalues"].attrs["converged"] == 0


def test_the_copies_of_an_x_that_did_not_converge_say_so_too():
    alone(*SOLVE, "-o", "x.h5", "--precond", "none", "--max-iterations", 1, status=1)
    alone("convert", "x.h5:/x", "x.mtx")
    alone("convert", "x.mtx", "back.h5")
    with h5py.File("x.h5") as first, h5py.File("back.h5") as last:
        assert dict(last["A"].attrs) == dict(first["x"].attrs)


def test_x_is_written_as_matrix_market_if_its_name_says_so():
    b = np.arange(16).reshape(8, 2) + 1j
    write("in.h5", A=chain(8), b=b)
    alone(*SOLVE, "-o", "x.mtx.gz", "--precond", "none", "--max-iterations", 1, status=1)
    assert b"% converged = 0\n" in gzip.decompress(Path("x.mtx.gz").read_bytes())
    krylith("solve in.h5 --device cpu -o x.mtx.gz", ranks=3)
    assert b"% converged = 1\n" in gzip.decompress(Path("x.mtx.gz").read_bytes())
    assert np.allclose(chain(8) @ scipy.io.mmread("x.mtx.gz"), b)
    assert "in 0 iterations" in alone(*SOLVE, "--x0", "x.mtx.gz").stdout


def test_x_is_written_for_numpy_with_a_notice_if_it_did_not_converge():
    sp.save_npz("a.npz", chain(8))
    Path("b.csv").write_text("0\n" + "1.0\n" * 8)  # with the header of pandas, as its length shows
    words = "solve a.npz --rhs b.csv --device cpu -o x.npy"
    alone(*words.split(), "--precond", "none", "--max-iterations", 1, status=1)
    assert np.load("x.npy").shape == (8,)
    assert "converged = 0" in Path("x.npy.not-converged").read_text()
    alone("convert", "x.npy", "x.txt")
    assert "# converged = 0" in Path("x.txt").read_text()
    krylith(words, ranks=3)
    assert np.allclose(chain(8) @ np.load("x.npy"), 1)
    assert not Path("x.npy.not-converged").exists()


def test_a_table_has_all_digits_and_replaces_only_its_like():
    b = np.sqrt(np.arange(16).reshape(8, 2)) * (1 - 1e-200j)
    np.save("b.npy", b)
    krylith("convert b.npy b.csv", ranks=3)
    assert np.array_equal(np.loadtxt("b.csv", complex, delimiter=","), b)
    alone(*SOLVE, "-o", "b.csv")
    alone(*SOLVE, "-o", "b.csv")
    np.savetxt("b.txt", np.ones(8), fmt="%.16e")
    Path("loads.csv").write_text("Measured loads\nkN\n,load\nn1,1.5\n")
    Path("b.csv").write_text(Path("b.csv").read_text() + "checked by hand\n")
    for name in ("b.npy", "b.txt", "loads.csv", "b.csv"):
        assert "that this command did not write" in refused(name, *SOLVE, "-o", name)


def test_further_results_get_files_beside_the_named_one():
    krylith("eigs in.h5 --count 2 --device cpu -o v.npy", ranks=2)
    assert np.allclose(chain(8) @ np.load("v.npy"), np.load("v.npy") * np.load("v_eigenvalues.npy"))
    alone("basis", "in.h5", "--size", 2, "--device", "cpu", "-o", "v.txt.gz")
    assert np.allclose(chain(8) @ np.loadtxt("v.txt.gz")[:, :2], np.loadtxt("v.txt.gz") @ np.loadtxt("v_H.txt.gz"))
    krylith("gemm in.h5 v.npy --device cpu -o c.mtx", ranks=3)
    assert np.allclose(scipy.io.mmread("c.mtx"), chain(8) @ np.load("v.npy"))
    alone("generate", "stokes", 1, "-o", "s.mtx")
    assert scipy.io.mmread("s.mtx").shape[0] == len(scipy.io.mmread("s_b.mtx")) == len(scipy.io.mmread("s_fields.mtx"))


@pytest.mark.parametrize("words", ["solve in.h5 -o x.NPZ", "convert in.h5 a.npy", "solve in.h5 --report r.h5"])
def test_a_name_that_promises_another_format_is_refused(words):
    assert "ending" in alone(*words.split(), status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["in.h5"]


@pytest.mark.parametrize("words", ["eigs in.h5 --device cpu", "info in.h5", "solve --help"])
def test_results_lost_on_standard_output_are_a_failure(words):
    with open("/dev/full", "w") as full:
        assert "standard output" in alone(*words.split(), status=3, stdout=full).stderr


def test_a_saved_config_gives_any_file_name_back():
    name = ' "pipe" 2""\' #3 \\n\\\n\r\n\u00a0.h5'
    write(name, near_null=np.ones(8))
    alone(*SOLVE, "--near-null", name, "--save-config", "first")
    alone(*SOLVE, "--config", "first", "--save-config", "second")
    assert Path("first").read_text().splitlines()[-1] == Path("second").read_text().splitlines()[-1]


def test_a_backslash_in_quotes_is_only_itself():
    write("a\\new\\", b=np.ones(8))
    Path("options").write_text('rhs = "a\\new\\" # "a comment"\n')
    assert "converged" in alone(*SOLVE, "--config", "options").stdout


def test_ranks_that_write_at_once_give_the_file_of_one_rank():
    """Each rank's slab spans stripes of the file."""
    write("large.h5", A=chain(150_000))
    for ending in ("h5", "mtx"):
        alone("convert", "large.h5", f"one.{ending}")
        krylith(f"convert large.h5 three.{ending}", ranks=3)
        assert Path(f"three.{ending}").read_bytes() == Path(f"one.{ending}").read_bytes()
    assert (read("three.h5", "A") != chain(150_000)).nnz == 0
