"""Reads what the krylith command has written about its runs, for `plot`."""

import codecs
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from ._files import opened

PHASES = {"read": "read", "upload": "upload", "setup": "set-up", "solve": "solve", "write": "write"}


@dataclass
class History:
    label: str
    residuals: NDArray[np.float64]


@dataclass
class Times:
    label: str
    seconds: dict[str, float]
    converged: bool


@dataclass
class Table:
    label: str
    unit: str
    rows: list[str]
    series: dict[str, list[float]]
    abscissa: str | None  # what the rows count, if the series are curves over them


@dataclass
class _Layout:
    """A table of krylith bench. Each row is a name and then figures."""

    heading: str  # a pattern; its group "series" names the columns that are drawn
    title: str
    unit: str
    figures: int = 0  # at the end of every row, not counting remarks; 0 for one of each series
    drawn: tuple[int, ...] = (0,)  # among those


_LAYOUTS = (
    _Layout(r"work +ms +bytes/row +(?P<series>GB/s) +of copy", "memory traffic", "GB/s", 2),
    _Layout(r"partition +basis +(?P<series>ms) +reductions .*", "time to build", "milliseconds", 6),
    _Layout(r"n +(?P<series>\S+ +Krylith +of peak .*)", "products of order n", "TFLOP/s", 7, (0, 1, 3, 4, 5, 6)),
    _Layout(r"(?P<part>.+?) +(?P<series>factor) s +TFLOP/s .*", "factorisation", "seconds", 7),
    _Layout(r"(?P<count>GPUs|ranks) +rows each +halo values +(?P<series>.+)", "modelled", "ms per iteration"),
)
_FIGURE = r"(?:-|-?nan|inf|[-+]?\d[\d.]*(?:e[-+]?\d+)?[%x]?)"


def read_result(file: Path, label: str) -> list[History | Times | Table]:
    """Raises ValueError if the file is none of a solution, a report and a benchmark's output."""
    if h5py.is_hdf5(file):
        return [_history(file, label)]
    content = file.read_bytes()
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    if text.lstrip().startswith("{"):
        return [_times(file, text, label)]
    if tables := list(_tables(text.splitlines(), label)):
        return [*tables]
    raise ValueError(f"{file} is not a solution, a --report, or what krylith bench prints")


def _history(file: Path, label: str) -> History:
    with opened(file) as stored:
        item = stored.get("residual_history")
        if not isinstance(item, h5py.Dataset):
            raise ValueError(f"{file} has no /residual_history; krylith solve -o FILE writes one")
        if item.ndim != 1 or item.size == 0 or item.dtype.kind not in "fiu":
            raise ValueError(f"{file}:/residual_history is not a list of numbers")
        return History(label, item[()].astype(np.float64))


def _times(file: Path, text: str, label: str) -> Times:
    try:
        report = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{file} is not valid JSON: {error}") from None
    if "bases" in report:
        raise ValueError(f"{file} is the report of a benchmark; give what krylith bench prints instead")
    if not isinstance(report.get("seconds"), dict) or not report["seconds"].keys() & PHASES.keys():
        raise ValueError(f'{file} has no "seconds"; krylith solve --report FILE writes them')
    seconds = {phase: report["seconds"].get(phase, 0) for phase in PHASES}
    for phase, value in seconds.items():
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise ValueError(f"{file}: seconds.{phase} is {json.dumps(value)}, which is not a time")
    return Times(label, seconds, report.get("converged") is not False)


def _tables(lines: list[str], label: str) -> Iterator[Table]:
    for number, line in enumerate(lines):
        for layout in _LAYOUTS:
            heading = re.fullmatch(layout.heading, line.strip())
            if heading and (table := _table(layout, heading, lines[number + 1 :], label)).rows:
                yield table


def _table(layout: _Layout, heading: re.Match[str], lines: list[str], label: str) -> Table:
    names = heading["series"].replace("of peak", "").split()
    title = ", ".join(filter(None, [layout.title, heading.groupdict().get("part")]))
    table = Table(f"{label}: {title}", layout.unit, [], {name: [] for name in names}, heading.groupdict().get("count"))
    count, drawn = (layout.figures, layout.drawn) if layout.figures else (len(names), range(len(names)))
    for line in lines:
        if not line.strip():
            break
        row = re.match(rf"\s*(\S.*?) ((?: +{_FIGURE}(?!\S)){{{count},}})", line)
        if row is None:
            continue  # a note on the row above
        table.rows.append(" ".join(row[1].split()))
        figures = row[2].split()[-count:]
        for values, column in zip(table.series.values(), drawn, strict=False):
            value = math.nan if figures[column] == "-" else float(figures[column])
            values.append(value if math.isfinite(value) else math.nan)
    measured = {name: values for name, values in table.series.items() if not np.isnan(values).all()}
    table.series = measured or table.series
    return table
