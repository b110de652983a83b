import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from support import chain, krylith, write


@pytest.mark.parametrize(
    ("a", "symmetry"),
    [(sp.kronsum(chain(150), chain(150), "csr"), "symmetric"), (chain(20) * (1 + 1j), "complex symmetric")],
)
def test_info_names_the_method_that_solve_starts_with(a, symmetry):
    write("system.h5", A=a, b=np.ones(a.shape[0]))
    lines = krylith("info system.h5", ranks=2).stdout.splitlines()
    krylith("solve system.h5 --report report.json --device cpu", ranks=2)
    report = json.loads(Path("report.json").read_text())
    assert f"symmetry  {symmetry}" in lines
    assert f"method    {report['method']} with {report['preconditioner']} first" in lines
