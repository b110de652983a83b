"""The watchdog. Rank 0 reads its options from a pipe, which holds a job at a known place as long as a test likes."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import ENVIRONMENT, PROGRAM, ROOT, refusal

RANKS = 3


def start(timeout, before="", environment=ENVIRONMENT):
    script = f'echo $$ > pid$OMPI_COMM_WORLD_RANK; {before} exec "$@"'
    words = ["solve", ROOT / "inputs/poisson.h5", "--device", "cpu", "--config", "pipe", "--timeout", str(timeout)]
    command = [ROOT / "tests/support/launch.sh", str(RANKS), "sh", "-c", script, "sh", PROGRAM, *words]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment)


def outcome(job):
    try:
        errors = job.communicate(timeout=120)[1]
    finally:
        job.terminate()
    return job.returncode, re.findall("^krylith: .*", errors, re.MULTILINE)


@contextmanager
def held_job(timeout, **how):
    os.mkfifo("pipe")
    job = start(timeout, **how)
    with open("pipe", "w") as pipe:
        yield job
        pipe.write("quiet\n")


def send(number, *ranks):
    for rank in ranks:
        os.kill(int(Path(f"pid{rank}").read_text()), number)


@pytest.mark.parametrize("rank", [0, 2])
def test_a_stopped_rank_ends_the_job_with_one_message(rank):
    with held_job(4) as job:
        send(signal.SIGSTOP, rank)
    status, [message] = outcome(job)
    assert status == 3
    assert re.search(rf"rank {rank} on \S+ has not answered .* rank {(rank + 1) % RANKS} was waiting in a ", message)


def test_a_killed_rank_is_named_before_the_launcher_ends_the_others():
    with held_job(300, environment=ENVIRONMENT | {"OMPI_MCA_odls_base_sigkill_timeout": "2"}) as job:
        send(signal.SIGKILL, 1)
    status, [message] = outcome(job)
    assert status != 0
    assert re.search(r"rank 1 on \S+ has died", message)


def test_a_rank_that_never_starts_ends_the_job():
    status, [message] = outcome(start(2, before='[ "$OMPI_COMM_WORLD_RANK" != 1 ] || kill -STOP $$;'))
    assert status == 3
    assert "MPI_Init" in message


def test_neither_a_slow_rank_nor_a_suspended_job_is_a_fault():
    with held_job(4) as job:
        send(signal.SIGSTOP, *range(RANKS))
        time.sleep(4)
        send(signal.SIGCONT, *range(RANKS))
        time.sleep(4)
    assert outcome(job) == (0, [])


@pytest.mark.parametrize("value", ["0.2", "soon"])
def test_a_bad_timeout_is_refused(value):
    assert f"not '{value}'" in refusal(f"generate poisson 4 -o a.h5 --timeout {value}")
