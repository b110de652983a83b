"""How a solve is going, and how it ended."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._spelling import Spelling


class Status(NamedTuple):
    """A solve under way, and the attempt that is running."""

    right_hand_side: int
    iterations: int
    relative_residual: float
    seconds_left: float
    method: str = ""
    preconditioner: str = ""


Callback = Callable[[Status], object]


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


T = TypeVar("T")
AnyReport = TypeVar("AnyReport", bound=Report)


def report_from(values: dict[str, Any], kind: type[AnyReport], spelling: Spelling) -> AnyReport:
    fields: dict[str, Any] = {}
    for key, value in values.items():
        group, _, member = key.partition(".")
        fields[group] = {**fields.get(group, {}), member: value} if member else value
    fields["residual_history"] = np.array(fields["residual_history"], np.float64)
    fields["attempts"] = [Attempt(**{**each, "ending": spelling(each["ending"])}) for each in fields["attempts"]]
    fields["notes"] = [spelling(note) for note in fields["notes"]]
    fields["diagnosis"], fields["choice"] = spelling(fields["diagnosis"]), spelling(fields["choice"])
    return kind(**fields)


class AccuracyWarning(RuntimeWarning):
    """The tolerance was met, but the system is so ill-conditioned that x may have few correct digits."""


def verified(report: Report, result: T) -> T:
    """Raises unless the solve has converged. A warning is for the first line outside this package."""
    if not report.converged:
        raise NoConvergence(report, result)
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for note in report.notes:
        if note.startswith("warning: "):
            warnings.warn(note.removeprefix("warning: "), AccuracyWarning, stacklevel=level)
    return result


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
