"""--coordinates and --gradient, and the systems that generate writes with them."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from foreign_files import matlab_hdf5, petsc
from support import alone, krylith, read, refusal, write

SOLVE = ("solve", "coil.h5", "--device", "cpu", "--precond", "jacobi", "--rtol", "1e-2")


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    path = tmp_path_factory.mktemp("hints") / "coil.h5"
    krylith(f"generate maxwell 5 -o {path}", ranks=2)
    return path


@pytest.fixture
def mesh(generated):
    shutil.copy(generated, "coil.h5")
    return read("coil.h5", "hints/coordinates"), read("coil.h5", "hints/gradient")


def test_hints_are_read_from_every_format(mesh):
    points, gradient = mesh
    scipy.io.mmwrite("points.mtx", points.T)
    scipy.io.mmwrite("gradient.mtx", gradient.astype(int))
    matlab_hdf5("mesh.mat", p=points.T, G=gradient)
    Path("points.dat").write_bytes(petsc(points, scalar=">c16"))
    Path("gradient.dat").write_bytes(petsc(gradient, scalar=">c16"))
    write("mesh.h5", coordinates=points.T.astype("f4"), gradient=gradient.tocsc())
    alone(*SOLVE, "--coordinates", "points.mtx", "--gradient", "gradient.mtx")
    alone(*SOLVE, "--coordinates", "mesh.mat:/p", "--gradient", "mesh.mat:/G")
    alone(*SOLVE, "--coordinates", "points.dat", "--gradient", "gradient.dat")
    krylith(" ".join(SOLVE) + " --coordinates mesh.h5 --gradient mesh.h5", ranks=3)


def test_a_saved_config_names_the_hints(mesh):
    alone(*SOLVE, "--coordinates", "coil.h5", "--gradient", "coil.h5:/hints/gradient", "--save-config", "saved")
    with h5py.File("coil.h5", "r+") as file:
        file["hints/coordinates"][...] = np.random.default_rng(1).permutation(mesh[0])
    assert "do not belong to this gradient" in alone("solve", "coil.h5", "--config", "saved", status=2).stderr


def test_wrong_shapes_are_refused_by_name(mesh):
    points, gradient = mesh
    write("bad.h5", turned=gradient.T.tocsr(), wide=np.c_[points, points], short=points[1:], waves=1j * points)
    good = ("--gradient", "coil.h5")
    for words, message in [
        (("--gradient", "bad.h5:/turned"), "is transposed"),
        (("--coordinates", "bad.h5:/wide"), "bad.h5:/wide has 216 rows and 6 columns"),
        (("--coordinates", "bad.h5:/short", *good), "bad.h5:/short has 215 points, but the gradient has 216"),
        (("--coordinates", "bad.h5:/waves", *good), "imaginary"),
    ]:
        assert message in alone(*SOLVE, *words, status=2).stderr


def test_an_output_never_replaces_a_hint(mesh):
    write("points.h5", coordinates=mesh[0])
    assert "input" in refusal("solve coil.h5 --gradient coil.h5 --coordinates points.h5 --report points.h5", ranks=1)


def test_generate_replaces_its_own_hints_and_no_others(mesh):
    alone("generate", "stokes", 1, "-o", "coil.h5")
    assert read("coil.h5", "hints/fields").sum() == 8
    alone("generate", "poisson", 2, "-o", "coil.h5")
    alone("generate", "solid", 1, "-o", "solid.h5")
    for name, added in [("coil.h5", "hints/coordinates"), ("solid.h5", "hints/fields")]:
        with h5py.File(name, "r+") as file:
            file[added] = mesh[0]
        assert "it holds /hints" in alone("generate", "stokes", 1, "-o", name, status=2).stderr
