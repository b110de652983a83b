import resource
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import command, grid, noise, residual

import krylith

A = grid(6, wind=0.5)


def test_the_command_reads_what_is_saved_and_its_answer_loads():
    b = noise(36, 2) + 1j
    krylith.save("a system.h5", A.tocoo().astype(np.float32), b, labels=np.arange(36))
    command("solve 'a system.h5' -o x.h5")
    system = krylith.load(Path("a system.h5"))
    assert list(system) == ["A", "b", "labels"]
    assert (system["A"] != A).nnz == 0
    assert residual(A, krylith.load("x.h5")["x"], b) <= 1e-8


def test_an_earlier_file_outlives_bad_arguments_and_a_full_disk():
    krylith.save("system.h5", A)
    before = Path("system.h5").read_bytes()
    with pytest.raises(TypeError, match="b has the dtype"):
        krylith.save("system.h5", A, ["text"] * 36)
    with pytest.raises(ValueError, match="b has 3"):
        krylith.save("system.h5", A, noise(3))

    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(OSError, match="cannot write system.h5"):
            krylith.save("system.h5", x=noise(10**6))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"system.h5": before}


def test_saving_keeps_links_and_permissions():
    Path("real.h5").touch(0o600)
    Path("link.h5").symlink_to("real.h5")
    krylith.save("link.h5", x=[1, 2])
    assert list(krylith.load("real.h5")["x"]) == [1, 2]
    assert Path("real.h5").stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileNotFoundError, match="nowhere/x.h5"):
        krylith.save("nowhere/x.h5", A)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda file: file.attrs.modify("krylith_format_version", 2), "newer Krylith"),
        (lambda file: file["A"].attrs.pop("encoding-type"), "system.h5:/A: .*krylith convert"),
        (lambda file: file["A/indices"].__setitem__(5, 36), "system.h5:/A: .*36"),
        (lambda file: file["A/indptr"].__setitem__(5, 10**6), "indptr must rise"),
    ],
)
def test_a_damaged_file_is_named(damage, words):
    krylith.save("system.h5", A)
    with h5py.File("system.h5", "r+") as file:
        damage(file)
    with pytest.raises(ValueError, match=words):
        krylith.load("system.h5")


def test_another_kind_of_file_is_named():
    Path("matrix.mtx").write_text("%%MatrixMarket matrix coordinate real general\n")
    with pytest.raises(ValueError, match="krylith convert"):
        krylith.load("matrix.mtx")
    with pytest.raises(FileNotFoundError):
        krylith.load("missing.h5")
