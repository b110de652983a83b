import importlib.util
import sys

import pytest
from helpers import ROOT, launched

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("mpi4py"), reason="mpi4py is not installed")


def test_each_rank_passes_its_rows():
    assert launched(3, sys.executable, "-B", "-m", "mpi4py", ROOT / "tests/python/on_ranks.py").count("done") == 3


def test_the_example_runs():
    assert "iterations" in launched(2, sys.executable, "-B", "-m", "mpi4py", ROOT / "apps/examples/from_python.py")


@pytest.mark.skipif(not importlib.util.find_spec("petsc4py"), reason="petsc4py is not installed")
def test_petsc_objects_bring_their_ranks():
    assert launched(3, sys.executable, "-B", "-m", "mpi4py", ROOT / "tests/python/with_petsc4py.py").count("done") == 3
