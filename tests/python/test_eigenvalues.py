import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from helpers import grid

import krylith

SYMMETRIC = grid(10) + sp.diags(np.linspace(0, 1, 100))
SKEW = sp.diags([-1.0, 1.0], [-1, 1], (100, 100))


@pytest.mark.parametrize(
    ("A", "value_type", "vector_type"),
    [(SYMMETRIC, float, float), (SYMMETRIC + 0.1j * SKEW, float, complex), (SYMMETRIC + 0.01 * SKEW, complex, complex)],
)
def test_pairs_match_lapack_and_are_real_where_they_can_be(A, value_type, vector_type):
    w, v = krylith.eigs(A, k=3, which="SR", tol=1e-10)
    assert (w.dtype, v.dtype, v.shape) == (value_type, vector_type, (100, 3))
    assert np.allclose(w, np.sort_complex(np.linalg.eigvals(A.toarray()))[:3])
    assert np.allclose(A @ v, v * w)


def test_an_operator_gives_the_six_largest_by_default():
    w = krylith.eigs(sla.aslinearoperator(SYMMETRIC), return_eigenvectors=False, tol=0, sigma=None)
    assert np.allclose(w, np.linalg.eigvalsh(SYMMETRIC.toarray())[:-7:-1])


@pytest.mark.parametrize("which", ["LM", "LA", "SA"])
def test_a_mass_and_a_shift_mean_what_they_do_in_scipy(which):
    M = sp.diags([1.0, 4.0, 1.0], [-1, 0, 1], (100, 100), "csc")
    w, v = krylith.eigsh(SYMMETRIC, 3, M, 1.0, which, np.ones(100), ncv=7)
    assert np.allclose(w, np.sort(sla.eigsh(SYMMETRIC, 3, M, 1.0, which)[0]))
    assert np.allclose(SYMMETRIC @ v, M @ v * w)
    assert np.allclose(v.T @ M @ v, np.eye(3))


@pytest.mark.parametrize("form", [np.asarray, np.diag, lambda lumped: sla.aslinearoperator(sp.diags(lumped))])
def test_a_real_mass_in_any_form_goes_with_a_complex_matrix(form):
    A, lumped = SYMMETRIC + 0.1j * SKEW, np.linspace(1, 2, 100)
    w, report = krylith.eigs(A, 2, form(lumped), which="SR", return_eigenvectors=False, return_report=True)
    assert np.allclose(w, scipy.linalg.eigvalsh(A.toarray(), np.diag(lumped))[:2])
    assert report.relative_residuals.max() == report.relative_residual


def test_eigsh_refuses_what_is_not_hermitian():
    with pytest.raises(ValueError, match="use eigs"):
        krylith.eigsh(SYMMETRIC + SKEW)


def test_one_triangle_of_a_mass_brings_a_warning():
    with pytest.warns(krylith.AccuracyWarning, match="one triangle"):
        krylith.eigs(SYMMETRIC, 1, sp.diags([4.0, 1.0], [0, 1], (100, 100)))


def test_a_callback_ends_the_solve():
    def stop(_):
        raise StopIteration

    with pytest.raises(krylith.NoConvergence, match="stopped"):
        krylith.eigs(grid(40), callback=stop)


def test_falling_short_raises():
    with pytest.raises(krylith.NoConvergence, match="iteration_limit") as caught:
        krylith.eigs(grid(40), 2, which="SM", ncv=10, maxiter=20)
    assert caught.value.result[1].shape == (1600, 2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"k": 0}, "k is 0"),
        ({"k": 101}, "^k is 101"),
        ({"which": "BE"}, "LM, SM"),
        ({"sigma": 0, "which": "SM"}, "LM for the nearest"),
        ({"M": np.ones(99)}, "M has 99 rows"),
        ({"v0": np.ones(3)}, "v0 has the shape"),
        ({"OPinv": SYMMETRIC}, "leave it out"),
    ],
)
def test_wrong_arguments_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        krylith.eigs(SYMMETRIC, **options)


@pytest.mark.parametrize("kind", ["real", "complex", "symmetric"])
def test_the_smallest_of_a_random_matrix_is_right_or_not_converged(kind):
    for seed in range(6):
        random = np.random.RandomState(seed)
        A = sp.random(120, 120, 4 / 120, "csr", random_state=random, data_rvs=random.randn)
        A = A + sp.diags(random.randn(120) + (1j * random.randn(120) if kind == "complex" else 0))
        A = (A + A.T if kind == "symmetric" else A).tocsr()
        try:
            (w,) = krylith.eigs(A, k=1, which="SM", ncv=16, maxiter=800, return_eigenvectors=False)
        except krylith.NoConvergence as failure:
            assert "inside the spectrum" in str(failure)  # noqa: PT017
        else:
            assert abs(w) == pytest.approx(min(abs(np.linalg.eigvals(A.toarray()))))
