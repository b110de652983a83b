"""Solves large sparse linear systems on GPUs or CPUs, in one process or across the ranks of an MPI job.

x = krylith.solve(A, b)

A is a matrix of SciPy, CuPy, PyTorch, JAX or petsc4py, or a LinearOperator. `krylith.torch.solve` and
`krylith.jax.solve` are differentiable. `python -m krylith.plot` draws the runs of the krylith command.
"""

import importlib
from types import ModuleType

# First, so that it loads its own OpenBLAS. conda's has the same name as the system's, with which NumPy would crash.
import numpy  # noqa: F401

from ._core import MachineError
from ._core import version as __version__
from ._eigs import eigs, eigsh
from ._files import load, save
from ._report import AccuracyWarning, EigenReport, NoConvergence, Report, Status
from ._setups import clear_cache
from ._solver import Solver, solve

__all__ = [
    "AccuracyWarning",
    "EigenReport",
    "MachineError",
    "NoConvergence",
    "Report",
    "Solver",
    "Status",
    "__version__",
    "clear_cache",
    "eigs",
    "eigsh",
    "load",
    "save",
    "solve",
]


def __getattr__(name: str) -> ModuleType:
    """These two import their frameworks, and so wait until they are used."""
    if name in ("torch", "jax"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
