"""The job scripts under a real Slurm: `make test-slurm`. All folders and files have blanks in their names."""

import csv
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support import PROGRAM, ROOT, chain, read, write

ROWS = 16000
SOLVE = ["a system.h5", "-o", "the x.h5", "--report", "the report.json", "--device", "cpu"]
SOLVE += ["--method", "cg", "--precond", "none", "--precision", "double", "--max-iterations", "50000", "--rtol", "1e-6"]
PAUSING = {"KRYLITH": str(ROOT / "tests/slurm/pausing-krylith.sh"), "REAL_KRYLITH": str(PROGRAM)}


@pytest.fixture(autouse=True)
def _in_krylith_folder(tmp_path, monkeypatch):
    folder = tmp_path / "my $work's folder"
    (folder / "build/bin").mkdir(parents=True)
    (folder / "build/bin/krylith").symlink_to(PROGRAM)
    monkeypatch.chdir(folder)
    monkeypatch.delenv("KRYLITH", raising=False)
    write("a system.h5", A=chain(ROWS), b=np.ones(ROWS))
    yield
    slurm("scancel", "--me")


def slurm(*words, **environment):
    return subprocess.run(words, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def submit(script, words, options=(), **environment):
    site = ["--nodes=1", "--ntasks-per-node=2", "--gpus-per-node=2"]
    return slurm("sbatch", "--parsable", *site, *options, ROOT / "cluster" / script, *words, **environment).strip()


def wait_until(condition):
    for _ in range(750):
        if condition():
            return
        time.sleep(0.2)
    pytest.fail("the job hangs:\n" + log())


def log():
    return "".join(path.read_text() for path in Path().glob("*.log"))


def outcome(job):
    """The state, the exit status and the restarts of a job, once it has ended."""
    wait_until(lambda: not slurm("squeue", "--noheader"))
    facts = dict(re.findall(r"(\w+)=(\S*)", slurm("scontrol", "show", "job", job)))
    print(log())
    return facts["JobState"], int(facts["ExitCode"].split(":")[0]), int(facts["Restarts"])


def paused_ranks():
    wait_until(lambda: len(list(Path().glob("paused-*"))) == 2)
    return [int(path.name.split("-")[1]) for path in Path().glob("paused-*")]


def assert_solved():
    assert np.linalg.norm(1 - chain(ROWS) @ read("the x.h5", "x")) <= 1.01e-6 * ROWS**0.5
    assert json.loads(Path("the report.json").read_text())["ranks"] == 2


@pytest.mark.parametrize(("launcher", "more"), [("srun", ["--repeat", "2"]), ("mpirun", [])])
def test_a_job_solves(launcher, more):
    assert outcome(submit("solve.sbatch", SOLVE + more, KRYLITH_LAUNCHER=launcher)) == ("COMPLETED", 0, 0)
    assert_solved()


def test_bad_input_fails_the_job_without_a_restart():
    assert outcome(submit("solve.sbatch", ["no such.h5"])) == ("FAILED", 2, 0)
    assert "no such.h5" in log()


def test_a_job_that_hits_its_time_limit_finishes_after_its_requeue():
    job = submit("solve.sbatch", SOLVE, ["--time=1", "--signal=B:USR1@15"], **PAUSING)
    assert outcome(job) == ("COMPLETED", 0, 1)
    assert re.search("SIGUSR1 arrived.*resumed", log(), re.DOTALL)
    assert_solved()


def test_mpirun_passes_the_signal_on_too():
    job = submit("solve.sbatch", SOLVE, KRYLITH_LAUNCHER="mpirun", **PAUSING)
    paused_ranks()
    slurm("scancel", "--batch", "--signal=USR1", job)
    assert outcome(job) == ("COMPLETED", 0, 1)
    assert_solved()


def test_restarts_end_at_their_cap_and_keep_the_checkpoint():
    job = submit("solve.sbatch", SOLVE, KRYLITH_RESTARTS="0", **PAUSING)
    paused_ranks()
    slurm("scancel", "--batch", "--signal=USR1", job)
    assert outcome(job) == ("FAILED", 75, 0)
    assert outcome(submit("solve.sbatch", [*SOLVE, "--checkpoint", f"krylith-{job}.checkpoint"]))[0] == "COMPLETED"
    assert "resumed" in log()
    assert_solved()


@pytest.mark.parametrize(("killed", "clue"), [(False, "has not answered"), (True, "has died")])
def test_a_lost_rank_fails_the_job(killed, clue):
    job = submit("solve.sbatch", [*SOLVE, "--timeout", "5"], **PAUSING)
    lost, other = paused_ranks()
    if killed:
        os.kill(lost, signal.SIGKILL)
    os.kill(other, signal.SIGCONT)
    state, _, restarts = outcome(job)
    assert (state, restarts) == ("FAILED", 0)
    assert log().count(clue) == 1


def test_the_sweep_tabulates_strong_and_weak_scaling():
    job = submit("sweep.sbatch", ["poisson", "12", "--precond", "jacobi"])
    assert outcome(job) == ("COMPLETED", 0, 0)
    with open(f"sweep-{job}/scaling.tsv") as table:
        runs = list(csv.DictReader(table, delimiter="\t"))
    sizes = [(run["scaling"], int(run["ranks"]), int(run["rows"])) for run in runs]
    assert sizes == [("strong", 1, 12**3), ("strong", 2, 12**3), ("weak", 1, 12**3), ("weak", 2, 15**3)]
    last = json.loads(Path(f"sweep-{job}/weak-2.json").read_text())
    assert int(runs[-1]["iterations"]) == last["iterations"]
    assert float(runs[-1]["solve_s"]) == pytest.approx(last["seconds"]["solve"], rel=1e-4)
    assert float(runs[-1]["setup_s"]) == pytest.approx(last["seconds"]["setup"], rel=1e-4)
