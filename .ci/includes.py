"""includes.py BUILD JOBS [PATTERN]: parses each source of the library and the command alone, as a user's build does.

That finds the missing includes that batches and the build's precompiled headers hide.
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from batches import ROOT, headers, pasted
from for_clang import Flags, flags_of_sources, for_one_scalar

# A source gets the first of these precompiled that it includes anyway, which hides nothing.
COMMON = (
    "precond/preconditioner.hpp",
    "linalg/sparse/sparse_matrix.hpp",
    "comm/context.hpp",
    "device/device.hpp",
    "comm/communicator.hpp",
    "core/scalar.hpp",
)


def clang(flags: Flags, *words: str, text: str = "") -> bool:
    return subprocess.run(["clang++-14", *flags, "-w", *words], input=text.encode(), check=False).returncode == 0


def parse(flags: Flags, source: Path) -> bool:
    return clang(flags, "-fsyntax-only", "-xc++", "-", text=for_one_scalar(pasted([source])))


def parse_all(pool: ThreadPoolExecutor, flags: Flags, header: str, sources: list[Path]) -> bool:
    with TemporaryDirectory() as scratch:
        if header and len(sources) > 1:
            precompiled = f"{scratch}/common.pch"
            clang(
                flags,
                "-fpch-instantiate-templates",
                "-xc++-header",
                "-",
                "-o",
                precompiled,
                text=f'#include "{header}"',
            )
            flags = (*flags, "-include-pch", precompiled)
        passed = list(pool.map(partial(parse, flags), sources))
    return all(passed)


def main(folder: str, jobs: str, pattern: str = "") -> int:
    groups: dict[tuple[Flags, str], list[Path]] = {}
    for source, flags in flags_of_sources(Path(folder).resolve()).items():
        if (source.is_relative_to(ROOT / "src") or source.parent == ROOT / "apps") and re.search(pattern, str(source)):
            header = next((name for name in COMMON if ROOT / "src" / name in headers(source)), "")
            groups.setdefault((flags, header), []).append(source)
    with ThreadPoolExecutor(int(jobs)) as pool:
        passed = [parse_all(pool, flags, header, sources) for (flags, header), sources in groups.items()]
    print(f"includes: {sum(map(len, groups.values()))} files parsed alone")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
