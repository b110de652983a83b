"""The ranks of an mpi4py communicator, or this process alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ._arrays import packages_of

T = TypeVar("T")


class Ranks:
    """All but `comm`, `rank`, `size` and `handle` is collective."""

    def __init__(self, comm: Any, *given: object) -> None:
        """Without `comm`, the first of PETSc's objects that is `given` tells the ranks."""
        owners = [value for value in (given if comm is None else [comm]) if "petsc4py" in packages_of(value)]
        if owners:
            from ._petsc_kind import communicator_of

            comm = communicator_of(owners[0])
        if comm is not None and not hasattr(comm, "py2f"):
            raise TypeError(f"comm must be an mpi4py communicator or None, not {type(comm).__name__}")
        if comm is not None and (not comm or comm.Is_inter()):
            raise ValueError("comm is MPI.COMM_NULL or an intercommunicator")
        self.comm: Any = comm
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()

    @property
    def handle(self) -> int | None:
        """The communicator as Fortran's integer."""
        return None if self.comm is None else int(self.comm.py2f())

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in rank order."""
        return [value] if self.size == 1 else list(self.comm.allgather(value))

    def require_same(self, what: str, value: object) -> None:
        values = self.gather(value)
        for rank, other in enumerate(values):
            if other != values[0]:
                raise ValueError(f"the ranks disagree on {what}: rank 0 has {values[0]}, and rank {rank} has {other}")

    @contextmanager
    def agreement(self) -> Iterator[None]:
        """If the block, which must not communicate, raises on any rank, it raises on all."""
        try:
            yield
        except BaseException as error:
            # A user's own class may not be known to the other ranks.
            kinds = (KeyboardInterrupt, MemoryError, OSError, OverflowError, TypeError, ValueError)
            self.gather((next((kind for kind in kinds if isinstance(error, kind)), RuntimeError), str(error)))
            raise
        for rank, failure in enumerate(self.gather(None)):
            if failure is not None:
                raise failure[0](f"rank {rank}: {failure[1]}")
