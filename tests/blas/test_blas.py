"""Programs that know nothing of Krylith, with libkrylith_blas preloaded or linked first."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
LAUNCH = HERE.parent / "support/launch.sh"
LIBRARY = Path(os.environ.get("KRYLITH_BLAS", HERE.parents[1] / "build/lib/libkrylith_blas.so")).resolve()
DEVICE = os.environ.get("KRYLITH_BLAS_DEVICE", "cpu")
THREADS = 1 if DEVICE == "cpu" else 2
TESTERS = Path(os.environ.get("SCALAPACK_TESTERS", next(Path("/usr/lib").glob("*/scalapack"), "/")))
LU_PASSES = r"[1-9]\d* tests completed and passed.*\s+0 tests completed and failed"

if DEVICE == "gpu" and not shutil.which("nvidia-smi") and "KRYLITH_REQUIRE_GPU" not in os.environ:
    pytest.skip("there is no GPU", allow_module_level=True)
needs_scalapack = pytest.mark.skipif(not os.environ.get("SCALAPACK"), reason="ScaLAPACK was not found")
needs_testers = pytest.mark.skipif(not (TESTERS / "openmpi-tests").exists(), reason="needs scalapack-mpi-test")


def with_settings(*command, preload=LIBRARY, **settings):
    settings = {"device": DEVICE, "threshold": 0, "verbose": 1, **settings}
    variables = [f"KRYLITH_BLAS_{name.upper()}={value}" for name, value in settings.items()]
    return [
        "env",
        f"OMP_NUM_THREADS={THREADS}",
        "OPENBLAS_NUM_THREADS=1",
        f"LD_PRELOAD={preload}",
        *variables,
        *command,
    ]


def run(command, status=0, **arguments):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **arguments)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def taken(done, routines="[sdcz]gemm"):
    place = "(?!.*CPU)" if DEVICE == "gpu" else ".*CPU"
    return len(re.findall(rf"krylith: {routines} .* took \S+ s on {place}", done.stderr))


def script(name, *cases):
    return sys.executable, "-B", HERE / name, *cases


def local_calls(*cases, **settings):
    return run(with_settings(*script("local_calls.py", *cases), **settings))


def test_every_form_of_call_is_taken_and_right():
    done = local_calls("fork", "every_form", "odd_shapes", "threads", "numpy")
    assert taken(done) == int(done.stdout)


def test_operands_larger_than_the_device_stream_through_it():
    done = local_calls("many_tiles", device_memory=0.0004)
    assert taken(done) == int(done.stdout)


def test_without_room_on_the_device_the_library_behind_multiplies():
    done = local_calls("every_form", device_memory="0.00000001", verbose=0)
    assert re.fullmatch(r"krylith: sgemm 37 x 29 x 43 is left to the CPU: .* too few for a product; .*\n", done.stderr)


@pytest.mark.skipif(DEVICE != "gpu", reason="fills a GPU")
def test_a_full_gpu_still_gives_the_right_answer():
    assert "is left to the CPU" in local_calls("fill_gpu", "one").stderr
    assert taken(local_calls("one", "fill_gpu", "beyond_the_pool")) >= 1


@pytest.mark.skipif(DEVICE != "cpu" or "FAILING_BLAS" not in os.environ, reason="fails in the CPU's BLAS")
@pytest.mark.parametrize("failing_call", [2, 30])
def test_the_library_behind_finishes_what_a_failing_device_has_left(failing_call):
    command = script("local_calls.py", "one")
    preload = f"{LIBRARY}:{os.environ['FAILING_BLAS']}"
    done = run(with_settings(f"FAILING_CALL={failing_call}", *command, preload=preload, device_memory=0.0008))
    assert "is left to the CPU: the device is full" in done.stderr


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path, folder = tmp_path_factory.mktemp("blas") / "program", LIBRARY.parent
    libraries = (f"-L{folder}", f"-Wl,-rpath,{folder},--as-needed", "-lkrylith_blas", "-l:libopenblas.so.0")
    run(["cc", HERE / "program.c", "-o", path, *libraries])
    return path


def test_a_linked_program_keeps_small_calls_and_its_xerbla_and_never_loads_mpi(program):
    done = run(with_settings(program, preload="", threshold=40))
    expected = [
        "order 5 gives 21",
        "DGEMM refuses argument 8",
        "order 40 gives 1",
        "order 40 gives 161, with an engine",
    ]
    assert done.stdout.splitlines() == expected
    assert taken(done) == 1


@pytest.mark.parametrize("device", ["auto", "off", "gpus"])
def test_without_a_gpu_all_passes_on(program, device):
    done = run(with_settings("CUDA_VISIBLE_DEVICES=", program, device=device, verbose=0))
    assert "order 40 gives 161" in done.stdout
    mistyped = "krylith: KRYLITH_BLAS_DEVICE is 'gpus', but must be auto, gpu, cpu or off; it is ignored\n"
    assert done.stderr == (mistyped if device == "gpus" else "")


def test_a_gpu_that_was_asked_for_is_missed(program):
    done = run(with_settings("CUDA_VISIBLE_DEVICES=", program, device="gpu"), status=1)
    assert "KRYLITH_BLAS_DEVICE is gpu, but" in done.stderr


def test_the_preloaded_library_needs_only_the_c_library():
    needed = re.findall(r"NEEDED.*\[(.*?)\.", run(["readelf", "--dynamic", LIBRARY]).stdout)
    assert not {name for name in needed if not re.fullmatch(r"lib(c|dl|pthread|\w+san)|ld-.*", name)}


@needs_scalapack
@pytest.mark.parametrize(
    ("ranks", "settings"),
    [(1, {}), (4, {"working_ranks": 4}), (4, {"working_ranks": 1}), (3, {"working_ranks": 2})],
    ids=["alone", "all work", "one works", "two work"],
)
def test_scalapack_calls_are_taken_on_any_grid(ranks, settings):
    cases = ("gemm", "gesv", "singular", "short_leading_dimension", "unlike_beta")
    done = run([LAUNCH, str(ranks), *with_settings(*script("grid_calls.py", *cases), **settings)])
    assert taken(done, "p[sdcz]ge(mm|sv)") >= int(re.search(r"(\d+) calls", done.stdout)[1]) > 0
    assert re.search(r"psgesv of order 90 is left to ScaLAPACK: .*pivot", done.stderr)


@needs_scalapack
def test_without_room_on_the_devices_scalapack_calls_stay_right():
    done = run([LAUNCH, "2", *with_settings(*script("grid_calls.py", "gemm", "gesv"), device_memory="0.00000001")])
    assert re.search(r"a part of pdgemm .* is left to the CPU", done.stderr)
    assert "psgesv of order 150 is left to ScaLAPACK: " in done.stderr


@needs_scalapack
@pytest.mark.parametrize("unlike", [{"device": "off"}, {"threshold": 5000}])
def test_ranks_with_other_settings_decide_alike(unlike):
    first, second = (with_settings(*script("grid_calls.py", "large"), **own) for own in ({"threshold": 1000}, unlike))
    done = run([LAUNCH, "1", *first, ":", "-n", "1", *second])
    assert taken(done, "pcgemm") == 1  # on the grid that leaves the second out


def run_tester(folder, program, input_file, ranks=4, **settings):
    """Debian's PBLAS testers are cut down to GEMM."""
    text = (program.parent / input_file).read_text("utf-8")
    (folder / input_file).write_text(re.sub(r"^(P.(?!GEMM)\w+ +)T", r"\1F", text, flags=re.MULTILINE), "utf-8")
    return run([*([LAUNCH, str(ranks)] if ranks else []), *with_settings(program, **settings)], cwd=folder)


@needs_testers
@pytest.mark.parametrize("letter", "sdcz")
def test_debians_pblas_testers_pass(tmp_path, letter):
    program = TESTERS / f"openmpi-tests/PBLAS/{letter}pb3tst"
    done = run_tester(tmp_path, program, f"P{letter.upper()}BLAS3TST.dat")
    assert re.search(r"P.GEMM +16 +16 +0 +0", done.stdout)
    assert "ERROR" not in done.stdout.replace("Error-exit", "")
    assert taken(done, f"p{letter}gemm") == 16


@pytest.mark.skipif(not (TESTERS / "mpich-tests").exists(), reason="needs scalapack-mpi-test")
def test_a_program_on_another_mpi_keeps_its_scalapack(tmp_path):
    done = run_tester(tmp_path, TESTERS / "mpich-tests/xdlu", "LU.dat", ranks=0, threshold=13, verbose=0)
    assert re.search(LU_PASSES, done.stdout)
    assert "the program has another MPI than Krylith was built with" in done.stderr


@needs_testers
def test_debians_lu_tester_passes(tmp_path):
    done = run_tester(tmp_path, TESTERS / "openmpi-tests/xdlu", "LU.dat", ranks=2, threshold=13)
    assert re.search(LU_PASSES, done.stdout)
    assert taken(done, "pdgetrf") > 0
