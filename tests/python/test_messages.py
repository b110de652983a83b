"""What `verbose` prints, and how messages spell the options."""

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import grid, noise

import krylith
from krylith._spelling import EIGS, SOLVE

A, B = grid(12), noise(144)


def test_verbose_shows_the_set_up_the_progress_and_the_end(capsys):
    krylith.solve(A, B)
    assert capsys.readouterr().out == ""
    seen = []
    with krylith.Solver(A, verbose=True, method="cg", precond="jacobi") as solver:
        solver.solve(B, callback=seen.append)
        solver.update(2 * A)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("krylith: set-up of a matrix with 144 rows")
    assert f"with jacobi: iteration {seen[0].iterations}, residual" in lines[1]
    assert any(f"converged after {solver.report.iterations} iterations of cg" in line for line in lines)
    assert lines[-1].startswith("krylith: update")


def test_verbose_follows_an_eigensolver(capsys):
    krylith.eigsh(A, 2, verbose=True)
    assert "converged after" in capsys.readouterr().out


def test_a_diagnosis_names_pythons_arguments():
    with pytest.raises(krylith.NoConvergence, match="raise maxiter, go on from this x with x0") as caught:
        krylith.solve(A, B, maxiter=2, precond="none")
    assert "--" not in repr(caught.value.report)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"maxiter": -1}, "maxiter is '-1'"),
        ({"block_size": 5}, "block_size is 5"),
        ({"time_limt": 5}, "no option 'time_limt'.* time_limit"),
        ({"direct": "never", "method": "lu"}, 'direct="never" rules out method="lu"'),
        ({"precond": "fields"}, 'precond="fields" needs fields, or block_size for'),
    ],
)
def test_an_error_names_pythons_arguments(options, words):
    with pytest.raises(ValueError, match=words) as caught:
        krylith.solve(A, B, **options)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    ("spelling", "message", "expected"),
    [
        (SOLVE, "this x meets --rtol 1e-06.", "this x meets rtol=1e-06."),
        (
            SOLVE,
            "leave --precond at auto, or try --inner.precond amg",
            'leave precond at auto, or try inner.precond="amg"',
        ),
        (SOLVE, "give --checkpoint another name", "give checkpoint another name"),
        (SOLVE, "pass --bind-to none to mpirun for a--rtol", "pass --bind-to none to mpirun for a--rtol"),
        (EIGS, "--count 3 needs --which smallest-magnitude or a --shift", 'k=3 needs which="SM" or a sigma'),
    ],
)
def test_only_our_flags_and_their_values_are_respelt(spelling, message, expected):
    assert spelling(message) == expected


def test_a_callers_own_error_keeps_its_words():
    def fail(_):
        raise ValueError("--rtol 3")

    with pytest.raises(ValueError, match="--rtol 3"):
        krylith.eigs(sp.diags(np.arange(1.0, 400)), 2, callback=fail)
