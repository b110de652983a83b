"""--transpose solves with the transpose, and all that the run leaves says so."""

from pathlib import Path

import h5py
import numpy as np
import scipy.sparse as sp
from support import alone, krylith, read, write

A = sp.diags([-1.5 + 0.5j, 4 + 1j, 0.25], [-1, 0, 7], (40, 40), format="csr")
B = np.random.default_rng(1).normal(size=(40, 2))


def attribute(path, name):
    with h5py.File(path) as file:
        return np.asarray(file[name].attrs.get("transpose", "absent")).astype(str).item()


def test_the_summary_the_output_and_the_saved_config_name_the_option():
    write("system.h5", A=A, b=B)
    assert "A^H x = b" in krylith("solve system.h5 --transpose c -o x.h5 --save-config run.conf", 2).stdout
    assert np.allclose(A.conj().T @ read("x.h5", "x"), B, atol=1e-6)
    assert attribute("x.h5", "/") == attribute("x.h5", "x") == "c"
    assert "transpose = c\n" in Path("run.conf").read_text()
    alone("solve", "system.h5", "-o", "x.h5")
    assert attribute("x.h5", "x") == "absent"


def test_a_dense_solve_keeps_the_option_through_matrix_market():
    write("system.h5", A=A.toarray(), b=B)
    Path("run.conf").write_text("transpose = T\n")
    alone("solve", "system.h5", "--config", "run.conf", "-o", "x.mtx")
    alone("convert", "x.mtx", "x.h5")
    assert np.allclose(A.T @ read("x.h5", "A"), B)
    assert attribute("x.h5", "A") == "t"


def test_eigs_gives_left_eigenvectors_and_basis_refuses():
    matrix = A + sp.diags(np.arange(40.0))
    write("system.h5", A=matrix, b=B[:, 0])
    alone("eigs", "system.h5", "--count", 2, "--transpose", "c", "-o", "modes.h5")
    vectors = read("modes.h5", "eigenvectors")
    assert np.allclose(matrix.conj().T @ vectors, vectors * read("modes.h5", "eigenvalues"), atol=1e-5)
    assert attribute("modes.h5", "/") == "c"
    assert "no option --transpose" in alone("basis", "system.h5", "--size", 3, "--transpose", "t", status=2).stderr
