"""Follows a solve: calls the caller's function, and prints what `verbose` asks for."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._report import Callback, Report, Status

_SECONDS_BETWEEN_LINES = 1.0


def _say(line: str) -> None:
    print(f"krylith: {line}", flush=True)


def _duration(seconds: float) -> str:
    return (
        f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s" if seconds < 100 else f"{seconds:.0f} s"
    )


def _attempt(method: str, preconditioner: str) -> str:
    return method if preconditioner in ("", "none") else f"{method} with {preconditioner}"


class Progress:
    def __init__(self, verbose: object) -> None:
        self._verbose = bool(verbose)
        self._shown = ("", -math.inf)  # the attempt of the last line, and its time

    @contextmanager
    def timing(self, work: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self._verbose:
            _say(f"{work}: {_duration(time.perf_counter() - start)}")

    def monitor(self, callback: Callback | None, right_hand_sides: int) -> Callable[..., bool] | None:
        """For the next solve. It takes the members of a Status, and says whether to stop."""
        if callback is not None and not callable(callback):
            raise TypeError("callback must be a function")

        def wants_to_stop(*members: Any) -> bool:
            status = Status(*members)
            if self._verbose:
                self._show(status, right_hand_sides)
            try:
                if callback is not None:
                    callback(status)
            except StopIteration:
                return True
            return False

        self._shown = ("", -math.inf)
        return wants_to_stop if self._verbose or callback is not None else None

    def _show(self, status: Status, right_hand_sides: int) -> None:
        attempt, now = _attempt(status.method, status.preconditioner), time.perf_counter()
        if attempt == self._shown[0] and now - self._shown[1] < _SECONDS_BETWEEN_LINES:
            return
        self._shown = attempt, now
        parts = [f"b {status.right_hand_side + 1} of {right_hand_sides}"] if right_hand_sides > 1 else []
        parts += [attempt] if attempt else []
        left = f", about {_duration(status.seconds_left)} left" if 0 < status.seconds_left < math.inf else ""
        _say(": ".join([*parts, f"iteration {status.iterations}, residual {status.relative_residual:.2e}{left}"]))

    def conclude(self, report: Report) -> None:
        if not self._verbose:
            return
        _say(
            f"{report.reason} after {report.iterations} iterations of {_attempt(report.method, report.preconditioner)} "
            f"on the {report.device}, residual {report.relative_residual:.2e}: {_duration(report.seconds['solve'])}"
        )
        for line in filter(None, (report.diagnosis, *report.notes)):
            _say(line)
