import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from support import chain, krylith, read, refusal, write

RANDOM = np.random.default_rng(0)


def report():
    return json.loads(Path("report.json").read_text())


@pytest.mark.parametrize(
    ("ranks", "options"),
    [(1, "--device-memory 0.0002"), (3, "--repeat 2"), (4, "--grid 2x2 --block 7"), (6, "--grid 3x2 --block 1")],
)
def test_gemm_agrees_with_numpy_and_with_its_plan(ranks, options):
    a, b, c = RANDOM.random((59, 83)) + 1j, RANDOM.random((59, 47)), RANDOM.random((83, 47))
    write("in.h5", A=a, B=b, C=c)
    krylith(
        f"gemm in.h5 in.h5:/B --op-a c --add in.h5:/C --alpha 2-0.5i --beta -1 {options} -o c.h5 --report report.json",
        ranks,
    )
    assert np.allclose(read("c.h5", "C"), (2 - 0.5j) * a.conj().T @ b - c, rtol=1e-13, atol=0)
    assert report()["communication"]["words"] == report()["plan"]["words"]
    assert report()["streamed"] or ranks > 1


def test_gemm_keeps_single_precision_and_takes_any_format():
    a = RANDOM.random((9, 9), dtype=np.float32)
    write("in.h5", compression="gzip", A=a, v=a[0], S=chain(9))
    scipy.io.mmwrite("a.mtx", a.astype(float))
    krylith("gemm in.h5 in.h5:/v -o single.h5", ranks=2)
    assert read("single.h5", "C").dtype == np.float32
    assert np.allclose(read("single.h5", "C")[:, 0], a @ a[0])
    krylith("gemm a.mtx in.h5:/S -o double.h5", ranks=4)
    assert np.allclose(read("double.h5", "C"), a @ chain(9))


def test_a_plan_needs_only_the_shapes():
    write("in.h5", A=np.full((64, 64), np.nan))
    assert "lower bound" in krylith("gemm in.h5 in.h5 --plan --ranks 64 --report report.json").stdout
    assert report()["plan"] == {"grid": [4, 4, 4], "stationary": "C", "words": 9 * 64**2, "lower_bound": 9 * 64**2}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("in.h5 in.h5", "in.h5:/A is 3 x 4 and in.h5:/A is 3 x 4"),
        ("in.h5 in.h5 --op-a t --add in.h5", "in.h5:/A is 3 x 4, but the product is 4 x 4"),
        ("in.h5 in.h5 --op-b t --grid 2x2", "needs 4 ranks"),
        ("in.h5 in.h5 --op-b t --alpha 1+i", "must be a finite number"),
        ("in.h5 in.h5 --op-b t --beta 2", "--add"),
        ("in.h5 in.h5 --op-b t --tf32", "single precision"),
        ("in.h5 in.h5:/bad", "in.h5:/bad[3, 1] is nan"),
    ],
)
def test_gemm_refuses(words, message):
    bad = np.ones((4, 2))
    bad[3, 1] = np.nan
    write("in.h5", A=np.ones((3, 4)), bad=bad)
    assert message in refusal(f"gemm {words} -o c.h5")


def test_a_dense_dataset_is_solved_by_lu():
    a, b = RANDOM.standard_normal((150, 150)), RANDOM.standard_normal((150, 2))
    write("in.h5", A=a, b=b)
    krylith("solve in.h5 --precision mixed -o x.h5 --report report.json", ranks=4)
    assert (report()["method"], report()["precision"]) == ("lu", "mixed")
    assert np.linalg.norm(a @ read("x.h5", "x") - b) <= 1e-8 * np.linalg.norm(b)


def test_lu_takes_a_sparse_matrix():
    write("in.h5", A=chain(70), b=chain(70) @ np.ones(70))
    krylith("solve in.h5 --method lu -o x.h5", ranks=3)
    assert np.allclose(read("x.h5", "x"), 1)


def test_a_singular_matrix_names_its_pivot():
    a = RANDOM.standard_normal((30, 30))
    a[:, 12] = a[:, 5] / 3 + a[:, 2] / 7
    write("in.h5", A=a, b=np.ones(30))
    assert "singular to working precision: the pivot of column 12" in krylith("solve in.h5", ranks=2, status=1).stderr


@pytest.mark.parametrize(("what", "row"), [("gemm", "\n    100 "), ("lu", "\nmixed ")])
@pytest.mark.parametrize("ranks", [1, 2])
def test_benchmarks_print_their_tables(what, row, ranks):
    assert row in krylith(f"bench {what} --size 100", ranks).stdout


def test_eigs_and_basis_take_a_dense_matrix():
    a = RANDOM.standard_normal((90, 90)) + np.diag(np.arange(90.0) ** 2)
    write("in.h5", A=a, b=np.ones(90))
    krylith("eigs in.h5 --count 3 -o e.h5", ranks=4)
    assert np.allclose(read("e.h5", "eigenvalues"), sorted(np.linalg.eigvals(a), key=abs)[:-4:-1])
    krylith("basis in.h5 --size 8 --basis sstep -o v.h5", ranks=3)
    v = read("v.h5", "V")
    assert np.allclose(a @ v[:, :8], v @ read("v.h5", "H"), atol=1e-6)
