"""batches.py FOLDER SOURCE...: pastes the sources into batches in FOLDER, each named after its first, and prints them.

Much of the time that a compiler or linter spends on a source goes to headers and their templates, which a batch takes
only once. A source joins a batch only if the names that are private to the others cannot change its meaning. The names
are read from the layout that clang-format gives: a declaration at namespace scope starts in the first column.
"""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Larger batches save little more, and leave a core idle at the end.
LARGEST_BATCH = {".cpp": 48, ".cu": 8}
# The BLAS library's local engine links these, and a batch with any other source would make it load MPI.
WITHOUT_MPI = re.compile(r"/src/(core/|device/|comm/(launcher|own_cores)\.|linalg/dense/streamed_product\.)(?!.*\.cu$)")

INCLUDE = re.compile(r'^#include ["<](.*)[">]', re.MULTILINE)
NOT_CODE = re.compile(r'//.*|/\*(?s:.*?)\*/|R"\((?s:.*?)\)"|"(?:\\.|[^"\\\n])*"|^#include.*', re.MULTILINE)
UNQUALIFIED = re.compile(r"(?<![\w.])(?<!->)(?<!std::)[A-Za-z_]\w*")
TYPE = re.compile(r"(?:struct|class|union|enum(?: class)?|concept) (\w+)(?!\w|::)|(?:using|namespace) (\w+) =")
USING_OURS = re.compile(r"using (?!std::|testing::)[\w:]+::(\w+);")
FUNCTION_OR_VARIABLE = re.compile(r"[\w:][\w:&* ]*[ &*](\w+)(\(| =|\{|\[|;)")
ANONYMOUS = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
ENUMERATORS = re.compile(r"^enum (?!class)[^{;]*\{([^}]*)\}", re.MULTILINE)
# A test that declares everything in one anonymous namespace can be given a named one around that.
ENCLOSED_TEST = re.compile(
    r"(?:(?:#|//).*\n|\n)*namespace krylith::test \{\nnamespace \{\n(?:(?!\}  // namespace$).*\n)*"
    r"\}  // namespace\n\}  // namespace krylith::test\n",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Names:
    declared: frozenset[str]
    anonymous: frozenset[str]  # those of them in an anonymous namespace
    variables: frozenset[str]  # those that are variables: a parameter of the same name would shadow one
    used: frozenset[str]
    opens_namespace: bool  # then any header may change what a name means


def without_brackets(line: str) -> str:
    """A declaration without its attributes and the arguments of templates."""
    while (shorter := re.sub(r"\[\[.*?\]\] ?|<[^<>]*>", "", line)) != line:
        line = shorter
    return line.removeprefix("template ")


def declarations(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """All names that the text declares at namespace scope, and those of its variables."""
    code = NOT_CODE.sub("", text)
    others: set[str] = set()
    variables = {name for body in ENUMERATORS.findall(code) for name in UNQUALIFIED.findall(body)}
    for line in map(without_brackets, re.findall(r"^[\w\[].*", code, re.MULTILINE)):
        if found := TYPE.match(line):
            others.add(found[1] or found[2])
        elif found := USING_OURS.match(line):
            others.add(found[1])
        elif not line.startswith(("using ", "namespace ")) and (found := FUNCTION_OR_VARIABLE.match(line)):
            (others if found[2] == "(" else variables).add(found[1])
    return frozenset(others | variables), frozenset(variables)


@cache
def names(path: Path) -> Names:
    text = path.read_text("utf-8")
    if ENCLOSED_TEST.fullmatch(text):
        text = ""
    declared, variables = declarations(text)
    anonymous, _ = declarations("\n".join(ANONYMOUS.findall(text)))
    used = frozenset(UNQUALIFIED.findall(NOT_CODE.sub("", text)))
    return Names(
        declared, anonymous, variables, used, bool(re.search("using namespace|^using enum", text, re.MULTILINE))
    )


def find_header(name: str, including: Path) -> Path | None:
    """Nothing for a header that is not ours."""
    folders = (including.parent, ROOT / "src", ROOT / "include", ROOT / "tests")
    return next(((folder / name).resolve() for folder in folders if (folder / name).is_file()), None)


@cache
def headers(path: Path) -> frozenset[Path]:
    """Ours that the file includes, directly or not."""
    direct = {header for name in INCLUDE.findall(path.read_text("utf-8")) if (header := find_header(name, path))}
    return frozenset(direct.union(*map(headers, direct)))


@cache
def private_names(source: Path) -> frozenset[str]:
    own = names(source)
    return own.anonymous | own.declared.difference(*(names(header).declared for header in headers(source)))


def can_follow(earlier: Path, later: Path) -> bool:
    if bool(WITHOUT_MPI.search(str(earlier))) != bool(WITHOUT_MPI.search(str(later))):
        return False
    first = names(earlier)
    if first.opens_namespace or names(later).opens_namespace or private_names(earlier) & names(later).used:
        return False
    for header in map(names, headers(later) - headers(earlier)):
        if private_names(earlier) & header.declared or first.variables & header.used:
            return False
    return not any(private_names(later) & names(header).declared for header in headers(earlier) - headers(later))


def place_in(batch: list[Path], source: Path) -> int | None:
    """The last at which the source fits, if there is one."""
    if len(batch) == LARGEST_BATCH[source.suffix]:
        return None
    place = next((i for i, earlier in enumerate(batch) if not can_follow(earlier, source)), len(batch))
    return place if all(can_follow(source, later) for later in batch[place:]) else None


def batches(sources: Iterable[Path]) -> list[list[Path]]:
    found: list[list[Path]] = []
    for source in sources:
        for batch in found:
            if (place := place_in(batch, source)) is not None:
                batch.insert(place, source)
                break
        else:
            found.append([source])
    return found


def pasted(sources: list[Path]) -> str:
    """The text of a batch. It is pasted, not included, since some warnings and checks are for the main file alone."""
    parts = []
    for number, source in enumerate(sources):
        text = source.read_text("utf-8")
        if ENCLOSED_TEST.fullmatch(text):
            text = text.replace("namespace krylith::test {", f"namespace krylith::test::source_{number} {{")
        for name in INCLUDE.findall(text):
            if (source.parent / name).is_file():
                text = text.replace(f'#include "{name}"', f'#include "{source.parent / name}"')
        # A source's macros end with it. Any #undef also makes readability-duplicate-include forget the includes so far.
        macros = ["KRYLITH_END_OF_SOURCE", *re.findall(r"^#define (\w+)", text, re.MULTILINE)]
        parts += [f"#define {macros[0]}", f'#line 1 "{source}"', text, *(f"#undef {name}" for name in macros)]
    return "\n".join(parts) + "\n"


def members(file: Path) -> list[Path]:
    """The sources of a batch, ours or one of CMake's unity builds, or the file itself if it is neither."""
    named = re.findall(r'^#(?:line 1|include) "(.*\.cpp)"$', file.read_text("utf-8"), re.MULTILINE)
    return list(map(Path, named)) or [file]


def main(folder: Path, *sources: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for suffix in LARGEST_BATCH:
        for batch in batches(source for source in sources if source.suffix == suffix):
            file, text = folder / "_".join(batch[0].relative_to(ROOT).parts), pasted(batch)
            if not file.exists() or file.read_text("utf-8") != text:  # or it would be compiled again
                file.write_text(text, "utf-8")
            print(file)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
