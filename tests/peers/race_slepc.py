"""Time `krylith eigs` on the CPU beside Debian's SLEPc (python3-slepc4py) with MUMPS, on two ranks.

    /usr/bin/python3 tests/peers/race_slepc.py SYSTEM.h5 [OPTION...]

Set-up plus solve for the ten lowest modes of /A with the mass /hints/mass, the best of $RUNS or 3 runs. SLEPc runs
Krylov-Schur on the inverse of A, by Cholesky factors, to 1e-8, with each of MUMPS's orderings in turn. Krylith gets the
options, if any. Their eigenvalues must agree to six digits. CPU seconds are those of the whole job, reading included.
Without their development packages, PETSC_DIR and SLEPC_DIR must name the builds in /usr/lib/petscdir and
/usr/lib/slepcdir.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from race_petsc import LAUNCH, ONE_THREAD, ROOT, RUNS

COUNT = 10
ORDERINGS = {"its own choice": 7, "SCOTCH": 3, "PORD": 4}  # by MUMPS's ICNTL(7)


class Result(NamedTuple):
    seconds: float
    cpu_seconds: float
    work: str
    values: list[float]


def matrix(group: Any) -> Any:
    from petsc4py import PETSc

    world = PETSc.COMM_WORLD
    n = len(group["indptr"]) - 1
    first, end = (n * rank // world.size for rank in (world.rank, world.rank + 1))
    offsets = group["indptr"][first : end + 1]
    entries = slice(offsets[0], offsets[-1])
    indices = [part.astype(PETSc.IntType) for part in (offsets - offsets[0], group["indices"][entries])]
    made = PETSc.Mat().createAIJ(((end - first, n),) * 2, csr=(*indices, group["data"][entries]))
    made.setOption(PETSc.Mat.Option.SYMMETRIC, True)
    return made


def slepc_rank(path: str, ordering: str) -> None:
    import h5py
    from petsc4py import PETSc
    from slepc4py import SLEPc

    with h5py.File(path) as file:
        a, m = matrix(file["A"]), matrix(file["hints/mass"])
    a.setOption(PETSc.Mat.Option.SPD, True)  # MUMPS then seeks no pivots
    options = {"eps_nev": COUNT, "eps_tol": 1e-8, "eps_target": 0, "eps_gen_hermitian": None, "st_type": "sinvert"}
    options |= {"st_pc_type": "cholesky", "st_pc_factor_mat_solver_type": "mumps", "st_mat_mumps_icntl_7": ordering}
    for name, value in options.items():
        PETSc.Options()[name] = value
    solver = SLEPc.EPS().create()
    solver.setOperators(a, m)
    solver.setFromOptions()
    PETSc.COMM_WORLD.barrier()
    start = time.perf_counter()
    solver.solve()
    seconds = time.perf_counter() - start
    values = [solver.getEigenvalue(j).real for j in range(COUNT)]
    PETSc.Sys.Print(json.dumps([seconds, f"{solver.getIterationNumber()} cycles", values]))


def job(*words: object) -> tuple[bytes, float]:
    """What it prints, and the CPU seconds that it takes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = subprocess.check_output([*LAUNCH, *map(str, words)], env=ONE_THREAD)
    return printed, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def slepc(path: str, ordering: int) -> Result:
    printed, cpu_seconds = job(sys.executable, __file__, "--rank", path, ordering)
    seconds, work, values = json.loads(printed)
    return Result(seconds, cpu_seconds, work, values)


def krylith(path: str, options: Sequence[str]) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        problem = [f"{path}:/A", "--mass", f"{path}:/hints/mass", "--count", COUNT, "--device", "cpu", *options]
        _, cpu_seconds = job(ROOT / "build/bin/krylith", "eigs", *problem, "--quiet", "--report", report)
        found = json.loads(report.read_text())
    work = f"{found['iterations']} iterations of {found['method']} with {found['preconditioner']}"
    seconds = found["seconds"]["setup"] + found["seconds"]["solve"]
    return Result(seconds, cpu_seconds, work, [pair["real"] for pair in found["eigenvalues"]])


def show(name: str, result: Result) -> None:
    print(f"{name}: {result.seconds:.3f} s, {result.work}; {result.cpu_seconds:.1f} CPU seconds", flush=True)


def main(path: str, *options: str) -> None:
    peers = []
    for name, ordering in ORDERINGS.items():
        peers.append(min(slepc(path, ordering) for _ in range(RUNS)))
        show(f"SLEPc, ordered by {name}", peers[-1])
    theirs, ours = min(peers), min(krylith(path, options) for _ in range(RUNS))
    show(f"Krylith, {' '.join(options) or 'no options'}", ours)
    np.testing.assert_allclose(sorted(ours.values), sorted(theirs.values), rtol=1e-6)
    print(f"{theirs.seconds / ours.seconds:.2f} times as fast as the best of SLEPc")


if __name__ == "__main__":
    slepc_rank(*sys.argv[2:]) if sys.argv[1] == "--rank" else main(*sys.argv[1:])
