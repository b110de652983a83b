"""coordinates= and gradient=."""

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import grid, noise, residual

import krylith

A, B = grid(16), noise(256)
POINTS = np.indices((16, 16)).reshape(2, -1).T
SHUFFLE = np.random.default_rng(1).permutation

# The edges of a line, which couple where they meet.
EDGES = sp.diags([-1.0, 3.0, -1.0], [-1, 0, 1], (256, 256), format="csr")
GRADIENT = sp.diags([-1, 1], [0, 1], (256, 257), format="csr", dtype=int)


@pytest.mark.parametrize("points", [POINTS, POINTS.T, POINTS + 0j, POINTS[:, 0], POINTS.tolist()])
def test_coordinates_come_in_any_layout(points):
    assert residual(A, krylith.solve(A, B, coordinates=points), B) <= 1e-8


def test_a_gradient_serves_real_and_complex_systems():
    assert residual(EDGES, krylith.solve(EDGES, B, gradient=GRADIENT.tocsc()), B) <= 1e-8
    x = krylith.solve(EDGES, 1j * B, gradient=GRADIENT, coordinates=np.arange(257))
    assert residual(EDGES, x, 1j * B) <= 1e-8


@pytest.mark.parametrize(
    ("matrix", "hints", "kind", "words"),
    [
        (A, {"coordinates": SHUFFLE(POINTS)}, ValueError, "do not belong"),
        (A, {"coordinates": SHUFFLE(POINTS).T}, ValueError, "256 points in 2 dimensions"),
        (A, {"coordinates": POINTS[1:]}, ValueError, "255 points"),
        (A, {"coordinates": POINTS[:0]}, ValueError, "shape"),
        (A, {"coordinates": np.ones((256, 4))}, ValueError, "shape"),
        (A, {"coordinates": 1j * POINTS}, TypeError, "imaginary"),
        (EDGES, {"gradient": GRADIENT.T}, ValueError, "transposed"),
        (EDGES, {"gradient": abs(GRADIENT)}, ValueError, "entries 1 and 1"),
        (EDGES, {"gradient": GRADIENT, "coordinates": POINTS}, ValueError, "257 columns"),
    ],
)
def test_wrong_hints_are_refused(matrix, hints, kind, words):
    with pytest.raises(kind, match=words):
        krylith.solve(matrix, B, **hints)
