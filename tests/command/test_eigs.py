import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse as sp
from support import alone, chain, krylith, read, refusal, write


def pairs_of(a):
    values, vectors = read("out.h5", "eigenvalues"), read("out.h5", "eigenvectors")
    assert vectors.shape == (a.shape[0], len(values))
    assert np.allclose(np.linalg.norm(vectors, axis=0), 1)
    return values, vectors, np.linalg.norm(a @ vectors - vectors * values, axis=0)


def test_a_square_grid_gives_real_pairs_and_its_double_eigenvalues():
    a = sp.kronsum(chain(14), chain(14), format="csr")
    write("a.h5", A=a)
    done = krylith("eigs a.h5 --count 5 --which smallest-real -o out.h5 --report r.json", ranks=3)
    values, vectors, residuals = pairs_of(a)
    assert values.dtype == vectors.dtype == np.float64
    assert np.allclose(values, np.linalg.eigvalsh(a.toarray())[:5], rtol=1e-10)
    assert np.all(residuals <= 1e-8 * values)
    report = json.loads(Path("r.json").read_text())
    assert report["converged"]
    assert report["method"] == "lobpcg"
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


def eigs(words, status=0):
    return alone("eigs", "--device", "cpu", *shlex.split(words), status=status)


def test_a_generated_solid_gives_its_lowest_modes_and_their_frequencies():
    alone("generate", "solid", 3, "-o", "solid.h5")
    done = krylith("eigs solid.h5 --mass solid.h5 --coordinates solid.h5 --count 4 -o out.h5 --report r.json", ranks=3)
    a, m = read("solid.h5", "A").toarray(), read("solid.h5", "hints/mass").toarray()
    free = m.diagonal() > 0
    assert m.sum() == pytest.approx(3 * (2 / 3 + 1 / 9))  # ∫ of the square of a ramp across the clamped cells
    right = scipy.linalg.eigvalsh(a[free][:, free], m[free][:, free])[:4]
    vectors = read("out.h5", "eigenvectors")
    assert np.allclose(read("out.h5", "eigenvalues"), right)
    assert np.allclose(vectors.T @ m @ vectors, np.eye(4))
    assert np.allclose(read("out.h5", "frequencies"), np.sqrt(right) / 2 / np.pi)
    pairs = json.loads(Path("r.json").read_text())["eigenvalues"]
    assert [pair["frequency"] for pair in pairs] == list(read("out.h5", "frequencies"))
    assert done.stdout.count("frequency") == 4


@pytest.mark.parametrize("mass", ["a.h5:/lumped", "row.h5", "m.mtx", "m.mat"])
def test_a_mass_is_a_matrix_or_a_vector_in_any_format(mass):
    lumped = np.linspace(1, 2, 30)
    write("a.h5", A=chain(30), lumped=lumped)
    write("row.h5", weights=lumped[np.newaxis])
    scipy.io.mmwrite("m.mtx", sp.diags(lumped), symmetry="symmetric")
    scipy.io.savemat("m.mat", {"K": chain(30), "M": sp.diags(lumped, format="csc")})
    eigs(f"a.h5 --mass {mass} --count 2 -o out.h5")
    assert np.allclose(read("out.h5", "eigenvalues"), scipy.linalg.eigvalsh(chain(30).toarray(), np.diag(lumped))[:2])


@pytest.mark.parametrize(
    ("typed", "shift"), [("-1e1", -10), ("2 + 1.5e-0 i", 2 + 1.5j), ("-j", -1j), ("(2,1d-1)", 2 + 0.1j)]
)
def test_a_shift_is_read_as_users_type_it(typed, shift):
    a = sp.diags([-1.0, 2.0, 1.0], [-1, 0, 1], (21, 21), format="csr")
    write("a.h5", A=a)
    eigs(f"a.h5 --shift '{typed}' --count 1 -o out.h5")
    assert np.allclose(read("out.h5", "eigenvalues"), min(np.linalg.eigvals(a.toarray()), key=lambda w: abs(w - shift)))


def test_a_saved_config_repeats_a_run_and_a_stopped_one_goes_on_from_its_vectors():
    write("a.h5", A=chain(2000), M=np.linspace(1, 2, 2000))
    eigs("a.h5 --mass a.h5 --shift 1 --which below --count 3 --save-config saved -o first.h5")
    eigs("a.h5 --config saved -o out.h5")
    assert np.allclose(read("out.h5", "eigenvalues"), read("first.h5", "eigenvalues"), rtol=1e-12)
    assert np.all(read("out.h5", "eigenvalues") < 1)
    stopped = eigs("a.h5 --count 3 --time-limit 0 -o stopped.h5 --report r.json", status=1)
    assert "time limit" in stopped.stderr
    assert json.loads(Path("r.json").read_text())["reason"] == "stopped"
    eigs("a.h5 --config saved --v0 stopped.h5 -o out.h5")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--mass a.h5", "name the mass as FILE:/PATH"),
        ("--mass m.h5:/short", "is 4 by 4, but must be 5 by 5"),
        ("--mass m.h5:/nan", "finite"),
        ("--mass m.h5:/zero", "mass matrix is zero"),
        ("--mass m.h5 -o m.h5", "m.h5"),
        ("--shift 1,5", "such as 3"),
        ("--shift 1 --which smallest-real", "nearest, above or below"),
        ("--which above", "needs a shift"),
    ],
)
def test_a_bad_mass_or_shift_is_named(words, message):
    write("a.h5", A=chain(5))
    write("m.h5", M=np.ones(5), short=chain(4), nan=chain(5) * np.nan, zero=np.zeros(5))
    assert message in eigs(f"a.h5 {words}", status=2).stderr


def test_the_lowest_modes_of_a_damped_structure_need_no_options():
    write("a.h5", A=chain(300) @ chain(300) * (1 + 0.02j), M=np.ones(300))
    eigs("a.h5 --mass a.h5 --count 1 -o out.h5")
    assert read("out.h5", "eigenvalues") == pytest.approx([(2 * np.sin(np.pi / 602)) ** 4 * (1 + 0.02j)], rel=1e-5)
