"""What `cmake --install` leaves, used as a user does, after it has been moved."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KRYLITH_BUILD", ROOT / "build")).resolve()
LAUNCH = ROOT / "tests/support/launch.sh"
EXAMPLES = ROOT / "apps/examples"
needs_fortran = pytest.mark.skipif(not (BUILD / "bin/krylith_fortran_tests").exists(), reason="no Fortran compiler")


def run(*words, **settings):
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return Path(shutil.move(folder / "first", folder / "moved"))


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.rglob("libkrylith.so"))


def symbols(*arguments):
    lines = run("nm", "--defined-only", "--demangle", *arguments).splitlines()
    return {line.split(" ", 2)[2] for line in lines if re.match(r"\w+ [TWVBDRu] ", line)}


def is_public(symbol):
    """Whether the headers declare this function, member or type."""
    headers = "".join(path.read_text("utf-8") for path in (ROOT / "include/krylith").glob("*.h*"))
    plain = re.sub(r"<(double|float|std::complex<\w+> )>|\[abi:\w+\]", "", symbol).removeprefix("void ")
    if match := re.fullmatch(r"typeinfo (?:name )?for krylith::(\w+Error)", plain):
        return f"class {match[1]} " in headers
    if match := re.fullmatch(r"krylith::(\w+)::(~?\w+|operator=)\(.*\)( const)?", plain):
        return f"class {match[1]} {{" in headers and "{lambda" not in plain and "krylith::Communicator" not in plain
    if match := re.fullmatch(r"(krylith_\w+)|krylith::(\w+)\([^{]*\)", plain):
        return bool(re.search(rf"^\w.* {match[1] or match[2]}\(", headers, re.MULTILINE))
    return False


def test_the_library_exports_all_of_the_public_api_and_nothing_else(library):
    exported = symbols("--dynamic", library)
    assert "krylith_solve" in exported
    assert [symbol for symbol in exported if not is_public(symbol)] in ([], ["cudssDistributedInterface"])
    ours = (symbol for symbol in symbols(BUILD / "src/libkrylith_internal.a") if re.match(r"(void )?krylith", symbol))
    assert [symbol for symbol in set(ours) - exported if is_public(symbol)] == []


def test_nothing_leads_back_to_the_build(prefix, library):
    sections = run("readelf", "--dynamic", library, prefix / "bin/krylith")
    assert re.search(r"soname: \[libkrylith\.so\.\d", sections)
    texts = [path.read_text("utf-8") for kind in ("*.cmake", "*.pc") for path in prefix.rglob(kind)]
    assert not [text for text in [sections, *texts] if f"{ROOT}/" in text or f"{BUILD}/" in text]


@pytest.mark.skipif(not (BUILD / "lib/libkrylith_petsc.so").exists(), reason="no PETSc")
def test_the_petsc_plug_in_finds_the_library_and_its_sources_configure_alone(prefix, library, tmp_path):
    assert "petsc" not in run("readelf", "--dynamic", library)
    assert f"{library.parent}/libkrylith.so" in run("ldd", library.with_name("libkrylith_petsc.so"))
    run("cmake", "-S", prefix / "share/krylith/petsc", "-B", tmp_path)


def test_the_blas_library_finds_its_engine(library, tmp_path):
    run("cc", ROOT / "tests/blas/program.c", "-o", tmp_path / "program", "-l:libopenblas.so.0")
    settings = {"KRYLITH_BLAS_DEVICE": "cpu", "KRYLITH_BLAS_THRESHOLD": "40"}
    environment = os.environ | settings | {"LD_PRELOAD": str(library.with_name("libkrylith_blas.so"))}
    assert "order 40 gives 161, with an engine" in run(tmp_path / "program", env=environment)
    assert library.with_name("libkrylith_blas_distributed.so").exists()


def test_the_command_solves(prefix):
    assert "converged in" in run(
        LAUNCH, "2", prefix / "bin/krylith", "solve", ROOT / "inputs/poisson.h5", "--share-gpu"
    )


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("CXX", ROOT / "tests/packaging/catches.cpp"),
        ("C", EXAMPLES / "from_c.c"),
        pytest.param("Fortran", EXAMPLES / "from_fortran.f90", marks=needs_fortran),
    ],
)
def test_a_cmake_project_in_one_language_finds_it(prefix, tmp_path, language, source):
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DLANGUAGE={language}", f"-DSOURCE={source}"]
    run("cmake", "-S", ROOT / "tests/packaging", "-B", tmp_path, *settings)
    run("cmake", "--build", tmp_path)
    run(LAUNCH, "1", tmp_path / "program")


@pytest.mark.parametrize(
    "command",
    [
        "cc -std=c99 -Wall -Wextra -pedantic -Werror from_c.c $(pkg-config --cflags --libs krylith)",
        pytest.param(
            "mpifort $(pkg-config --variable=fortran_module krylith) from_fortran.f90 $(pkg-config --libs krylith)",
            marks=needs_fortran,
        ),
    ],
)
def test_pkg_config_finds_it(prefix, library, tmp_path, command):
    shutil.copytree(next(prefix.rglob("examples")), tmp_path, dirs_exist_ok=True)
    paths = {"PKG_CONFIG_PATH": library.parent / "pkgconfig", "LD_LIBRARY_PATH": library.parent}
    environment = os.environ | {name: f"{path}:{os.environ.get(name, '')}" for name, path in paths.items()}
    run("sh", "-c", command, cwd=tmp_path, env=environment)
    assert "iterations" in run(LAUNCH, "1", tmp_path / "a.out", env=environment)
