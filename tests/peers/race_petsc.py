"""Time Krylith's CPU path beside Debian's PETSc (python3-petsc4py) on two ranks.

    /usr/bin/python3 tests/peers/race_petsc.py SYSTEM.h5 cg|gmres|lu|cholesky

Set-up plus solve to a true residual of 1e-8, the best of $RUNS or 3 runs: with Jacobi, and our own choice against
BoomerAMG. GMRES restarts every 30 steps. The last two race --method lu against that factorisation by MUMPS, with
PETSc's refinement by GMRES. A complex system needs PETSC_DIR to name a complex build.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAUNCH = [ROOT / "tests/support/launch.sh", "2"]
ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
RUNS = int(os.environ.get("RUNS", "3"))
FACTORS = ("lu", "cholesky")


def petsc_rank(path, method, preconditioner):
    import h5py
    from petsc4py import PETSc

    world = PETSc.COMM_WORLD
    with h5py.File(path) as file:
        n = len(file["b"])
        first, end = (n * rank // world.size for rank in (world.rank, world.rank + 1))
        offsets = file["A/indptr"][first : end + 1]
        entries = slice(offsets[0], offsets[-1])
        indices = [part.astype(PETSc.IntType) for part in (offsets - offsets[0], file["A/indices"][entries])]
        a = PETSc.Mat().createAIJ(((end - first, n),) * 2, csr=(*indices, file["A/data"][entries]))
        b = PETSc.Vec().createWithArray(file["b"][first:end])
    # These are hypre's advice for three dimensions, and several times as fast as PETSc's defaults.
    for name, value in {"strong_threshold": 0.5, "coarsen_type": "HMIS", "interp_type": "ext+i", "P_max": 4}.items():
        PETSc.Options()[f"pc_hypre_boomeramg_{name}"] = value
    best = (float("inf"), 0)
    for _ in range(RUNS):
        solver = PETSc.KSP().create()
        solver.setOperators(a)
        solver.setType(method)
        solver.getPC().setType(preconditioner)
        if preconditioner in FACTORS:
            solver.getPC().setFactorSolverType("mumps")
        solver.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
        solver.setTolerances(rtol=1e-8, max_it=20000)
        solver.setFromOptions()
        x = a.createVecRight()
        world.barrier()
        start = time.perf_counter()
        solver.solve(b, x)
        best = min(best, (time.perf_counter() - start, solver.getIterationNumber()))
        assert (a * x - b).norm() <= 1.1e-8 * b.norm()
    PETSc.Sys.Print(json.dumps(best))


def petsc(path, method, preconditioner):
    command = [*LAUNCH, sys.executable, __file__, path, method, preconditioner]
    return json.loads(subprocess.check_output(command, env=ONE_THREAD))


def krylith(path, options):
    times = []
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [*LAUNCH, ROOT / "build/bin/krylith", "solve", f"{path}:/A", "--device", "cpu", "--quiet"]
        for _ in range(RUNS):
            subprocess.run([*command, "--report", report, *options.split()], check=True, env=ONE_THREAD)
            found = json.loads(report.read_text())
            times.append((found["seconds"]["setup"] + found["seconds"]["solve"], found["iterations"]))
    return min(times)


def main(path, method):
    jacobi = f"--method {method} --precond jacobi --restart 30"
    races = [("jacobi", [f"{jacobi} --precision double", jacobi]), ("hypre", [""])]
    if method in FACTORS:
        method, races = "fgmres", [(method, ["--method lu"])]
    for preconditioner, settings in races:
        theirs, their_steps = petsc(path, method, preconditioner)
        print(f"PETSc {method} with {preconditioner}: {theirs:.3f} s, {their_steps} steps")
        for options in settings:
            ours, steps = krylith(path, options)
            print(f"  {options or 'no options'}: {ours:.3f} s, {steps} steps, {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    (petsc_rank if len(sys.argv) == 4 else main)(*sys.argv[1:])
