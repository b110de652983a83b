"""These tests run on every rank of an MPI job, whose PETSC_OPTIONS load the plug-in."""

import sys

import pytest
from petsc4py import PETSc


@pytest.fixture(autouse=True)
def _forget_options():
    yield
    options = PETSc.Options()
    for name in options.getAll():
        if name.startswith("test_"):
            del options[name]


def pytest_exception_interact(report):
    """The other ranks would wait for this one."""
    if PETSc.COMM_WORLD.size > 1:
        print(report.longreprtext, file=sys.__stderr__, flush=True)
        PETSc.COMM_WORLD.tompi4py().Abort(1)
