import json
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from support import chain, krylith, read, refusal, write


def pairs_of(a):
    values, vectors = read("out.h5", "eigenvalues"), read("out.h5", "eigenvectors")
    assert vectors.shape == (a.shape[0], len(values))
    assert np.allclose(np.linalg.norm(vectors, axis=0), 1)
    return values, vectors, np.linalg.norm(a @ vectors - vectors * values, axis=0)


def test_a_square_grid_gives_real_pairs_and_its_double_eigenvalues():
    a = sp.kronsum(chain(12), chain(12), format="csr")
    write("a.h5", A=a)
    done = krylith("eigs a.h5 --count 5 --which smallest-real -o out.h5 --report r.json", ranks=3)
    values, vectors, residuals = pairs_of(a)
    assert values.dtype == vectors.dtype == np.float64
    assert np.allclose(values, np.linalg.eigvalsh(a.toarray())[:5], rtol=1e-10)
    assert np.all(residuals <= 1e-8 * values)
    report = json.loads(Path("r.json").read_text())
    assert report["converged"]
    assert report["method"] == "lanczos"
    assert [pair["real"] for pair in report["eigenvalues"]] == list(values)
    assert "converged in" in done.stdout


def test_a_real_matrix_without_symmetry_gives_complex_pairs_in_the_users_order():
    a = sp.diags([-1.0, 2.0, 1.0], [-1, 0, 1], (60, 60), format="csr")
    write("a.h5", A=a, owners=np.arange(60) % 2)
    krylith("eigs a.h5:/A --count 3 --which largest-imaginary --partition a.h5:/owners -o out.h5", ranks=2)
    values, _, residuals = pairs_of(a)
    assert np.allclose(values, 2 + 2j * np.array([1, -1, 1]) * np.cos(np.pi * np.array([1, 1, 2]) / 61))
    assert np.all(residuals <= 1e-8 * abs(values))


def test_the_iteration_limit_gives_status_1_and_the_best_pairs():
    a = chain(500)
    write("a.h5", A=a)
    done = krylith("eigs a.h5 --max-iterations 60 --quiet -o out.h5 --report r.json", ranks=2, status=1)
    assert done.stdout == ""
    assert "raise --max-iterations" in done.stderr
    report = json.loads(Path("r.json").read_text())
    assert report["reason"] == "iteration_limit"
    assert not report["converged"]
    assert np.allclose([pair["residual"] for pair in report["eigenvalues"]], pairs_of(a)[2])


def test_bad_requests_are_refused():
    write("a.h5", A=chain(5))
    assert "largest-real" in refusal("eigs a.h5 --which LM -o out.h5")
    assert "5 rows" in refusal("eigs a.h5 --count 6 -o out.h5")
