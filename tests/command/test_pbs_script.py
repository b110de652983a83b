"""cluster/solve.pbs with the real program and mpirun, but with stand-ins for PBS's own commands."""

import subprocess
from pathlib import Path

import numpy as np
from support import ENVIRONMENT, PROGRAM, ROOT, chain, read, write

STAND_INS = {
    "qstat": 'echo "    Resource_List.walltime = $WALLTIME"',
    "qsub": 'for name in ${2//,/ }; do echo "$name=${!name}"; done > submitted',
}


def run_job(**variables):
    for name, body in STAND_INS.items():
        Path(name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        Path(name).chmod(0o755)
    Path("nodes").write_text("localhost\nlocalhost\n")
    here = Path.cwd()
    pbs = {"PBS_O_WORKDIR": str(here), "PBS_JOBID": "1.server", "PBS_NODEFILE": str(here / "nodes")}
    mpi = {"ALLOW_RUN_AS_ROOT": "1", "ALLOW_RUN_AS_ROOT_CONFIRM": "1", "MCA_pml": "ob1", "MCA_btl": "self,vader"}
    environment = ENVIRONMENT | pbs | {f"OMPI_{name}": value for name, value in mpi.items()} | variables
    environment["PATH"] = f"{here}:{environment['PATH']}"
    return subprocess.run([ROOT / "cluster/solve.pbs"], env=environment, cwd="/", timeout=120, check=False).returncode


def test_a_job_out_of_time_submits_one_that_finishes_unless_no_restart_is_left():
    write("a system.h5", A=chain(200), b=np.ones(200))
    Path("my options").write_text("device = cpu\nprecond = none\n")
    given = {"SYSTEM": "a system.h5", "OUTPUT": "the x.h5", "CONFIG": "my options", "KRYLITH": str(PROGRAM)}
    assert run_job(WALLTIME="00:00:00", KRYLITH_RESTARTS="1", **given) == 0
    passed_on = dict(line.split("=", 1) for line in Path("submitted").read_text().splitlines())
    assert passed_on == given | {"KRYLITH_RESTARTS": "0"}
    assert run_job(WALLTIME="00:00:00", **passed_on) == 75
    assert run_job(WALLTIME="01:00:00", **passed_on) == 0
    assert np.allclose(chain(200) @ read("the x.h5", "x"), 1)
