"""What the command does with a checkpoint. tests/checkpoint/resume_test.cpp covers the methods."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import suite
from jobs import SOLVE, report, resumed, run, verify
from support import chain, read, refusal, write

N = 120
WORDS = f"{SOLVE} --device cpu --method cg --precond jacobi"
B = np.random.default_rng(1).standard_normal((N, 2))


@pytest.fixture(scope="module")
def halfway(tmp_path_factory):
    """A folder with a system, and a checkpoint within its second right-hand side."""
    folder = tmp_path_factory.mktemp("halfway")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write("system.h5", A=chain(N), b=np.column_stack([np.sin(np.pi * np.arange(1, N + 1) / (N + 1)), B[:, 1]]))
        for ranks in (2, 3):
            run(f"{WORDS} --time-limit 0:00", ranks, status=75)
    return folder


@pytest.fixture
def _saved(halfway):
    for name in ("system.h5", "saved.h5"):
        shutil.copy(halfway / name, name)


@pytest.mark.usefixtures("_saved")
def test_a_resume_takes_other_ranks_another_partition_and_another_order_of_entries():
    a = read("system.h5", "A").tocoo()
    a.row, a.col, a.data = a.row[::-1], a.col[::-1], a.data[::-1]
    scipy.io.mmwrite("a.mtx", a, symmetry="general")
    write("owners.h5", partition=np.arange(N) % 2)
    run(WORDS.replace("system.h5", "a.mtx --rhs system.h5") + " --partition owners.h5 --time-limit 1-0", 2)
    assert verify() == N
    assert "after iteration 4 of right-hand side 2 of 2" in report()["notes"][0]
    assert not Path("saved.h5").exists()


@pytest.mark.usefixtures("_saved")
def test_with_other_options_only_x_is_kept():
    run(f"{WORDS} --rtol 1e-10 --time-limit UNLIMITED", 1)
    verify(1e-10)
    assert report()["notes"][0].startswith("--rtol has changed")


@pytest.mark.usefixtures("_saved")
def test_the_checkpoint_of_another_system_is_refused():
    assert "its right-hand side differs" in refusal(f"{WORDS} --rhs ones")
    with h5py.File("system.h5", "r+") as file:
        file["A/data"][7] *= 1 + 2**-52
    assert "saved.h5 belongs to another system: its matrix" in refusal(WORDS)


@pytest.mark.usefixtures("_saved")
@pytest.mark.parametrize("part", ["state", "record", None])
def test_a_damaged_checkpoint_is_refused(part):
    data = bytearray(Path("saved.h5").read_bytes())
    if part is None:
        del data[len(data) // 2 :]
    else:
        with h5py.File("saved.h5") as file:
            data[file[part].id.get_offset() + 80] ^= 1
    Path("saved.h5").write_bytes(data)
    assert "saved.h5 is damaged" in refusal(WORDS)


@pytest.mark.usefixtures("_saved")
def test_a_file_that_is_no_checkpoint_of_this_version_is_left_alone():
    with h5py.File("saved.h5", "r+") as file:
        file.attrs["krylith_checkpoint_version"] = 3
    assert "use a newer Krylith" in refusal(WORDS, 1)
    shutil.copy("system.h5", "saved.h5")
    assert "is not a checkpoint" in refusal(WORDS, 1)
    assert "also uses that file" in refusal(f"{WORDS} --checkpoint x.h5", 1)


@pytest.mark.parametrize(
    ("words", "cause"), [("--time-limit 1:2:3:4", "it takes seconds"), ("--repeat 2", "does not go with")]
)
def test_options_that_make_no_sense_are_refused(words, cause):
    assert cause in refusal(f"{WORDS} {words}", 1)


def test_without_a_checkpoint_the_time_limit_leaves_the_best_x():
    write("system.h5", A=chain(N), b=B)
    assert "time limit" in run("solve system.h5 -o x.h5 --report run.json --time-limit 0", 1, status=1)
    assert report()["reason"] == "stopped"
    residuals = np.linalg.norm(B - chain(N) @ read("x.h5", "x"), axis=0) / np.linalg.norm(B, axis=0)
    assert report()["relative_residual"] == pytest.approx(max(residuals))


def test_the_time_limit_cuts_a_sparse_lu_short_and_asks_for_no_run_that_would_get_no_further():
    """Its factors fill in almost wholly, which would take minutes."""
    n, random = 60_000, np.random.default_rng(1)
    places = np.repeat(np.arange(n), 4), random.integers(n, size=4 * n)
    write("system.h5", A=(sp.csr_matrix((random.random(4 * n), places), (n, n)) + sp.eye(n)).tocsr(), b=np.ones(n))
    message = run(f"{SOLVE} --device cpu --method lu --time-limit 0.001", 2, status=1)
    assert "during the set-up of lu; raise --time-limit" in message
    assert report()["reason"] == "stopped"
    assert not read("x.h5", "x").any()


def test_right_hand_sides_stay_in_a_batch_on_ranks_that_would_have_taken_them_in_turn():
    rows = 30_000
    a = chain(rows) + 0.01 * sp.identity(rows, format="csr")
    write("system.h5", A=a, b=np.random.default_rng(1).standard_normal((rows, 3)))
    words = f"{WORDS} --cg-form classic --precision double --time-limit 0"

    def saved_state():
        with h5py.File("saved.h5") as file:
            return json.loads(file["record"][()])["current"].get("in_step", 0), report()["iterations"]

    run(words, 2, status=75)
    batch, iterations = saved_state()
    run(words, 1, status=75)
    assert saved_state()[0] == batch == 3
    assert saved_state()[1] > iterations
    run(words.removesuffix(" --time-limit 0"), 1)
    verify()


def test_a_dense_system_resumes_its_iterations():
    write("system.h5", A=(1 + 1j) * chain(N).toarray() + np.eye(N), b=B[:, 0])
    run(f"{SOLVE} --device cpu --method bicgstab --time-limit 0", 2, status=75)
    run(f"{SOLVE} --device cpu --method bicgstab", 3)
    verify()
    assert resumed()


def test_dense_lu_resumes_on_other_grids():
    relay = [(suite.CPU, ranks) for ranks in (4, 1, 2)]
    assert suite.dense_resumes([("dense complex", "--precision mixed")], relay) == {"verified": 1}
    assert "time limit" in run("solve system.h5 -o x.h5 --report run.json --time-limit 0", 1, status=1)
    assert report()["relative_residual"] == pytest.approx(1)


def test_dense_lu_that_breaks_down_ends_at_once():
    a = np.random.default_rng(1).standard_normal((400, 400))
    a[:, 5] = 0
    write("system.h5", A=a, b=np.ones(400))
    assert "pivot of column 5" in run(f"{SOLVE} --device cpu --time-limit 0", 4, status=1)
