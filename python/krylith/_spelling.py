"""The library's messages name the command's options. Here they get those of Python."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from . import _core

_FLAG = re.compile(r"(?<![^\s(])--(?P<name>[a-z]\w*(?:[-.]\w+)*)(?: (?P<value>\w+(?:[-+.]\w+)*))?")
_UNKNOWN = re.compile(r"there is no option '(?P<name>.*)'; the options are (?P<names>.*)")
_NUMBER = re.compile(r"[\d.]+(e[-+]?\d+)?")
# Flags that are arguments here, and not options of the library.
_ARGUMENTS = ("x0", "v0", "coordinates", "gradient", "near-null", "fields", "precond-matrix", "which")


def option_takes(option: str, value: str) -> bool:
    try:
        _core.check_options({option: value})
    except _core.InputError:
        return False
    return True


def _is_option(name: str) -> bool:
    try:
        _core.default_of(name)
    except _core.InputError:
        return False
    return True


class Spelling:
    """Turns `--precond amg` into `precond="amg"`. Flags of other programs, such as mpirun's, stay as they are."""

    def __init__(self, names: dict[str, str], values: dict[str, str]) -> None:
        """They give what is not spelt by its own name with underscores."""
        self._names, self._values = names, values

    def __call__(self, message: str) -> str:
        if unknown := _UNKNOWN.fullmatch(message):
            names = ", ".join(map(self._keyword, unknown["names"].split(", ")))
            return f"there is no option '{self._keyword(unknown['name'])}'; the options are {names}"
        return _FLAG.sub(self._flag, message)

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Respells those of the library, and leaves those of the caller's functions."""
        try:
            yield
        except _core.InputError as error:
            raise ValueError(self(str(error))) from None
        except _core.MachineError as error:
            error.args = (self(str(error)),)
            raise

    def _keyword(self, name: str) -> str:
        return self._names.get(name, name.replace("-", "_"))

    def _flag(self, found: re.Match[str]) -> str:
        name, value = found["name"], found["value"]
        if name not in self._names and name not in _ARGUMENTS and not _is_option(name):
            return found[0]
        keyword = self._keyword(name)
        if value is None:
            return keyword
        if _NUMBER.fullmatch(value):
            return f"{keyword}={value}"
        # The next word is a value if the option takes it, but not just any text, as a file's name.
        if (name == "which" and value in self._values) or (
            option_takes(name, value) and not option_takes(name, "any text")
        ):
            return f'{keyword}="{self._values.get(value, value)}"'
        return f"{keyword} {value}"


WHICH = {
    "LM": "largest-magnitude",
    "SM": "smallest-magnitude",
    "LR": "largest-real",
    "SR": "smallest-real",
    "LA": "largest-real",
    "SA": "smallest-real",
    "LI": "largest-imaginary",
    "SI": "smallest-imaginary",
}
SOLVE = Spelling({"max-iterations": "maxiter"}, {})
EIGS = Spelling(
    {"count": "k", "mass": "M", "shift": "sigma", "restart": "ncv", "max-iterations": "maxiter", "rtol": "tol"},
    {word: code for code, word in WHICH.items()},
)
