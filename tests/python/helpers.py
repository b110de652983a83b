"""Matrices, and programs run as a user runs them."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import scipy.sparse as sp

ROOT = Path(__file__).resolve().parents[2]
LAUNCH = ROOT / "tests/support/launch.sh"
PROGRAM = Path(os.environ.get("KRYLITH", ROOT / "build/bin/krylith")).resolve()


def grid(edge, wind=0.0):
    """The five-point stencil on a square. It is symmetric without wind."""
    line = sp.diags([-1.0 - wind, 2.0, -1.0 + wind], [-1, 0, 1], (edge, edge))
    return sp.csr_matrix(sp.kronsum(line, line))


_SKEW = sp.triu(grid(2), 1) - sp.tril(grid(2), -1)
# One for each way to the transposed solve.
MATRICES = {
    "symmetric": grid(2),
    "general": grid(2, wind=0.3),
    "hermitian": grid(2) + 0.3j * _SKEW,
    "complex symmetric": grid(2) + 1j * sp.identity(4),
    "fixed row": sp.diags([0, 1, 1, 1.0]) @ (grid(2) + 0.3j * _SKEW) + sp.diags([2j, 0, 0, 0]),
    "complex": grid(2, wind=0.3) + 0.2j * _SKEW + 1j * sp.identity(4),
}


def set_ups(capsys):
    """How many set-ups and how many updates `verbose` has shown."""
    shown = capsys.readouterr().out
    return shown.count("krylith: set-up"), shown.count("krylith: update")


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape)


def residual(A, x, b):
    return np.linalg.norm(b - A @ x) / np.linalg.norm(b)


def launched(ranks, *words):
    """What a program prints on so many ranks, which work on the CPU."""
    command = [LAUNCH, str(ranks), *words]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def command(words):
    return launched(1, PROGRAM, *shlex.split(words))
