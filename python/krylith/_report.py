"""How a solve is going, and how it ended."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray


class Status(NamedTuple):
    """A solve under way, and the attempt that is running."""

    right_hand_side: int
    iterations: int
    relative_residual: float
    seconds_left: float
    method: str = ""
    preconditioner: str = ""


Callback = Callable[[Status], object]


def wants_to_stop(callback: Callback, *status: Any) -> bool:
    try:
        callback(Status(*status))
    except StopIteration:
        return True
    return False


class Attempt(NamedTuple):
    """A method and a preconditioner that were tried."""

    method: str
    preconditioner: str
    iterations: int
    relative_residual: float
    ending: str


@dataclass(frozen=True, eq=False)
class Report:
    """How a solve ended and what ran, under the keys of the command's report."""

    converged: bool
    reason: str
    checkpointed: bool
    diagnosis: str
    iterations: int
    relative_residual: float
    equilibrated_residual: float
    residual_history: NDArray[np.float64] = field(repr=False)
    condition_estimate: float
    null_space_removed: float
    method: str
    preconditioner: str
    basis: str
    precision: str
    partition: str
    device: str
    choice: str
    ranks: int
    rows: int
    nonzeros: int
    bytes_to_host: int
    seconds: dict[str, float]
    communication: dict[str, int]
    attempts: list[Attempt]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class EigenReport(Report):
    """Its arrays have a number for each pair; `conditions` is empty if they were not computed."""

    residuals: NDArray[np.float64]
    relative_residuals: NDArray[np.float64]
    conditions: NDArray[np.float64]
    proved_complete: bool


AnyReport = TypeVar("AnyReport", bound=Report)


def report_from(values: dict[str, Any], kind: type[AnyReport]) -> AnyReport:
    fields: dict[str, Any] = {}
    for key, value in values.items():
        group, _, member = key.partition(".")
        fields[group] = {**fields.get(group, {}), member: value} if member else value
    fields["residual_history"] = np.array(fields["residual_history"], np.float64)
    fields["attempts"] = [Attempt(**attempt) for attempt in fields["attempts"]]
    return kind(**fields)


class AccuracyWarning(RuntimeWarning):
    """The tolerance was met, but the system is so ill-conditioned that x may have few correct digits."""


def warn_of(report: Report) -> None:
    """For a function that a public one calls."""
    for note in report.notes:
        if note.startswith("warning: "):
            warnings.warn(note.removeprefix("warning: "), AccuracyWarning, stacklevel=4)


class NoConvergence(RuntimeError):
    """The tolerance was not met. `result` is the best that was found, in the form that the call would have returned."""

    def __init__(self, report: Report, result: Any) -> None:
        super().__init__(report, result)
        self.report = report
        self.result = result

    def __str__(self) -> str:
        report = self.report
        outcome = f"{report.reason} after {report.iterations} iterations"
        advice = f": {report.diagnosis}" if report.diagnosis else ""
        return f"{outcome}, at a relative residual of {report.relative_residual:.2e}{advice}"
