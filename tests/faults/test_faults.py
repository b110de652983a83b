"""A few of each fault. `make test-faults` runs many."""

import re
import signal
from pathlib import Path

import h5py
import suite
from jobs import SOLVE, endless_solve, generate, held, leftovers, report, run, verify


def test_a_killed_solve_resumes():
    assert suite.kills(3, suite.METHODS[:1])["verified"] == 3


def test_a_stopped_rank_ends_a_solve():
    assert suite.lost_rank(signal.SIGSTOP, timeout=2)["status"] == 3


def test_a_failed_allocation_on_one_rank_ends_the_job():
    assert suite.failed_allocations([40]) == {"failed loudly": 1}


def test_all_ranks_leave_multigrid_together_if_one_lacks_the_memory():
    generate("poisson", 56)
    with held(f"{SOLVE} --device cpu --rtol 1e-3", 2) as job:
        job.limit_memory(1, 40e6)
    assert job.end() == (0, "")
    attempts = report()["attempts"]
    assert [attempt["preconditioner"] for attempt in attempts] == ["amg", "classical", "jacobi"]
    assert "rank 1: out of host memory" in attempts[0]["ending"]
    verify(1e-3)


def test_too_little_memory_for_blas_is_an_error_and_no_hang():
    generate("dense", 20)
    with held(f"{SOLVE} --device cpu", 2) as job:
        job.limit_memory(1, 60e6)
    status, message = job.end()
    assert status == 3
    assert "out of host memory" in message


def test_a_full_disk_leaves_the_earlier_files():
    assert suite.full_disks([40_000], [3]) == {"saved.h5": 1, "x.h5": 1}


def test_a_signal_to_one_rank_before_the_reading_is_not_lost():
    with held(endless_solve(), 3) as job:
        job.signal(signal.SIGUSR1, 2)
    status, message = job.end()
    assert status == 75
    assert "SIGUSR1" in message
    assert report()["reason"] == "stopped"
    assert Path("saved.h5").exists()
    assert not Path("x.h5").exists()


def test_what_killed_runs_left_is_cleared_and_nothing_else():
    generate("poisson", 4)
    stale = ["x.h5.0123abcd.partial", "run.json.00000000.partial", "saved.h5.ffffffff.partial"]
    foreign = ["x.h5.0123abcd.partial.mine", "x.h5.old.partial", "y.h5.0123abcd.partial"]
    for name in stale + foreign:
        Path(name).write_text("half")
    run(SOLVE, 1)
    assert [str(path) for path in leftovers()] == foreign


def test_a_system_that_cannot_fit_is_refused_before_it_is_read():
    with h5py.File("system.h5", "w") as file:
        group = file.create_group("A")
        group.attrs.update({"encoding-type": "csr_matrix", "shape": (10**9, 10**9)})
        for name, length, kind in [("indptr", 10**9 + 1, "i8"), ("indices", 10**13, "i8"), ("data", 10**13, "f8")]:
            group.create_dataset(name, (length,), kind, chunks=(1000,), fillvalue=0)
    for words in (f"{SOLVE} --rhs ones", "eigs system.h5", "basis system.h5 --size 5 --rhs ones"):
        assert re.search(r"does not fit: .* use \d+ ranks", run(words, 1, status=3))


def test_the_advised_rank_count_does():
    generate("poisson", 64)

    def with_little_memory(ranks):
        with held(f"{SOLVE} --device cpu --precond jacobi --partition rows --rtol 0.1", ranks) as job:
            for rank in range(ranks):
                job.limit_memory(rank, 45e6)
        return job.end()

    status, message = with_little_memory(1)
    assert status == 3
    assert with_little_memory(int(re.search(r"left by ulimit; use (\d+) ranks", message)[1])) == (0, "")
    verify(0.1)
