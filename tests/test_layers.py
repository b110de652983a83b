"""A layer includes only from those before it, and each library stays in the folders that own it."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

LAYERS = [
    "include",
    "src/core",
    "src/device",
    "src/comm",
    "src/partition",
    "src/linalg",
    "src/options",
    "src/krylov",
    "src/precond",
    "src/eigen",
    "src/io",
    "src/solve",
    "src/strategy",
    "src/checkpoint",
    "src/api",
    "src/models",
    "src/bench",
    "src/bindings",
    "apps",
]
HEIGHT = {folder: height for height, folder in enumerate(LAYERS)}

POSIX = r"(sys/\w+|unistd|fcntl|sched|strings|pthread|dlfcn|link|glob)\.h"
LIBRARIES = {
    rf"fmt/.*|{POSIX}": ("src/", "apps/"),
    r"std(int|io|lib)\.h": ("include/krylith/krylith.h", "apps/examples/"),
    r"mpi\.h": ("include/", "src/comm/", "apps/"),
    r"omp\.h": ("src/device/", "src/comm/", "apps/main.cpp"),
    r"cblas\.h": ("src/device/",),
    r"lapacke\.h": ("src/device/", "src/krylov/", "src/eigen/"),
    r"(cub|thrust|nvtx3|cuda)/.*|(cusolver\w*|cooperative_groups|library_types)\.h": ("src/device/", "apps/examples/"),
    r"(cuda|cublas|cusparse)\w*\.h": ("src/device/", "src/comm/nccl/", "src/bench/cuda/"),
    r"nccl\.h": ("src/comm/nccl/",),
    r"petsc.*\.h": ("src/bindings/petsc/",),
    r"zoltan\.h": ("src/partition/",),
    r"[sdcz]mumps_c\.h": ("src/precond/direct/mumps_factors.cpp",),
    r"hdf5\.h|zlib\.h|matio\.h|lzf\.h|archive(_entry)?\.h|iconv\.h": ("src/io/",),
    r"nlohmann/.*": ("src/io/", "src/checkpoint/record.cpp", "apps/"),
    r"boost/program_options/.*": ("apps/command.cpp",),
}


def layer_of(path):
    return next((folder for folder in HEIGHT if path.startswith(folder + "/")), None)


def project_header(source, header):
    for folder in ((ROOT / source).parent, ROOT / "src", ROOT / "include"):
        if (folder / header).is_file():
            return (folder / header).resolve().relative_to(ROOT).as_posix()
    return None


def objection(source, header):
    """Why `source` may not include `header`, or None."""
    if target := project_header(source, header):
        if source.startswith("apps/examples/") and layer_of(target) != "include":
            return "an example uses the public API alone"
        if HEIGHT[layer_of(target)] > HEIGHT[layer_of(source)]:
            return f"{layer_of(target)} is not below {layer_of(source)}"
        return None
    if re.fullmatch(r"[a-z_]+", header):  # the standard library
        return None
    for pattern, owners in LIBRARIES.items():
        if re.fullmatch(pattern, header):
            return None if source.startswith(owners) else f"only {', '.join(owners)} may use it"
    return "no layer may use it"


def sources():
    files = (path for top in ("include", "src", "apps") for path in (ROOT / top).rglob("*"))
    suffixes = {".cpp", ".hpp", ".cu", ".cuh", ".c", ".h"}
    return sorted(path.relative_to(ROOT).as_posix() for path in files if path.suffix in suffixes)


def test_every_source_lies_in_a_layer():
    assert {layer_of(source) for source in sources()} <= HEIGHT.keys()


def test_includes_respect_the_layers():
    includes = [
        (source, header)
        for source in sources()
        for header in re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', (ROOT / source).read_text("utf-8"), re.MULTILINE)
    ]
    assert includes
    faults = [f"{source} includes {header}: {why}" for source, header in includes if (why := objection(source, header))]
    assert not faults, "\n".join(faults)


def test_the_rules_catch_each_kind_of_fault():
    assert objection("src/core/new.cpp", "io/input.hpp")
    assert objection("src/core/new.cpp", "../io/input.hpp")
    assert objection("include/krylith/new.hpp", "fmt/core.h")
    assert objection("src/krylov/new.cpp", "cublas_v2.h")
    assert objection("src/io/new.cpp", "Eigen/Dense")
    assert not objection("src/io/new.cpp", "core/types.hpp")
