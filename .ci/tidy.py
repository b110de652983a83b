"""tidy.py BUILD JOBS [PATTERN]: runs clang-tidy on the .cpp files that this build compiles, or on those that match.

A batch can only pass: if it has a finding, it is halved until the sources stand alone, and their own findings count.
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

from batches import ROOT, batches, pasted
from for_clang import Flags, flags_of_sources, for_one_scalar


def findings(file: Path, flags: Flags) -> str:
    command = ["clang-tidy-14", "-quiet", f"--config-file={ROOT / '.clang-tidy'}", str(file), "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return f"{done.stdout}{done.stderr}clang-tidy failed on {file}\n" if done.returncode else ""


def lint(build: Path, flags: Flags, batch: list[Path]) -> bool:
    if len(batch) == 1:
        print(found := findings(batch[0], flags), end="", flush=True)
        return not found
    with NamedTemporaryFile("w", encoding="utf-8", suffix=".cpp", dir=build) as file:
        file.write(for_one_scalar(pasted(batch)))
        file.flush()
        together = findings(Path(file.name), flags)
    if not together:
        return True
    middle = len(batch) // 2
    passed = [lint(build, flags, half) for half in (batch[:middle], batch[middle:])]
    if all(passed):
        print(f"Time was lost: the batch of {batch[0]} passes only in parts, for {together.splitlines()[0]}")
    return all(passed)


def main(folder: str, jobs: str, pattern: str = "") -> int:
    build = Path(folder).resolve()
    sources_with: dict[Flags, list[Path]] = {}
    for source, flags in flags_of_sources(build).items():
        if re.search(pattern, str(source)):
            sources_with.setdefault(flags, []).append(source)
    work = [(flags, batch) for flags, sources in sources_with.items() for batch in batches(sources)]
    if not work:
        sys.exit(f"{build} compiles no .cpp file that matches '{pattern}'")
    work.sort(key=lambda item: -len(item[1]))
    with ThreadPoolExecutor(int(jobs)) as pool:
        passed = list(pool.map(partial(lint, build), *zip(*work, strict=True)))
    print(f"clang-tidy: {sum(len(batch) for _, batch in work)} files in {len(work)} batches")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
