"""Solves large sparse linear systems on GPUs or CPUs, in one process or across the ranks of an MPI job.

x = krylith.solve(A, b)

A is a SciPy or CuPy matrix, or a LinearOperator. `python -m krylith.plot` draws the runs of the krylith command.
"""

from ._core import MachineError
from ._core import version as __version__
from ._eigs import eigs, eigsh
from ._files import load, save
from ._report import AccuracyWarning, EigenReport, NoConvergence, Report, Status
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
    "eigs",
    "eigsh",
    "load",
    "save",
    "solve",
]
