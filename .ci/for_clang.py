"""The sources of a build and their flags, as Clang's tools take them."""

import json
import re
import shlex
from pathlib import Path

from batches import ROOT, members

Flags = tuple[str, ...]


def flags_of_sources(build: Path) -> dict[Path, Flags]:
    flags_of: dict[Path, Flags] = {}
    for entry in json.loads((build / "compile_commands.json").read_text("utf-8")):
        if not entry["file"].endswith((".cpp", "_cxx.cxx")):
            continue
        words = shlex.split(entry["command"])
        # The flags from -Winvalid-pch on name GCC's precompiled headers, which Clang cannot read.
        end = words.index("-Winvalid-pch" if "-Winvalid-pch" in words else "-o")
        for source in members(Path(entry["file"])):
            flags_of.setdefault(source, tuple(word for word in words[1:end] if not word.startswith("--param")))
    # These are builds of their own, so they borrow the flags of the tests.
    for folder in ("tests/fuzz", "tests/packaging"):
        flags_of |= dict.fromkeys((ROOT / folder).glob("*.cpp"), flags_of[ROOT / "tests/support/main.cpp"])
    return dict(sorted(flags_of.items()))


def for_one_scalar(text: str) -> str:
    """Instantiating a template for further scalars shows a linter the same lines again."""
    return re.sub(r"^KRYLITH_FOR_\w+_SCALARS\((\w+)\)", r"\1(double)", text, flags=re.MULTILINE)
