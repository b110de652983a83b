import re
from pathlib import Path

import numpy as np
import pytest
from support import krylith, refusal, write


def test_version_is_printed_once():
    assert re.fullmatch(r"krylith \d+\.\d+\.\d+\n", krylith("--version", ranks=2).stdout)


def test_every_command_has_help_with_examples():
    overview = krylith("--help").stdout
    commands = re.findall(r"^  (\w+)", overview.split("Commands:")[1].split("Examples:")[0], re.MULTILINE)
    assert {"convert", "generate"} <= set(commands)
    for command in commands:
        text = krylith(f"{command} --help").stdout
        assert text.startswith(f"Usage: krylith {command}")
        assert f"krylith {command}" in text.split("Examples:")[1]


@pytest.mark.parametrize(
    ("words", "clue"),
    [
        ("genrate poisson 4", "did you mean generate?"),
        ("generate poisson 4 --out a.h5", "did you mean --output?"),
        ("generate poisson 4 -output a.h5", "did you mean --output?"),
        ("generate poisson 4 -o", "'--output' is missing"),
        ("generate poisson 4", "--output must be given"),
        ("generate poisson -o a.h5", "N is missing"),
        ("generate poisson -4 -o a.h5", "not '-4'"),
        ("generate poisson 4 5 -o a.h5", "'5' is one word too many"),
        ("generate heat 4 -o a.h5", "choose poisson"),
    ],
)
def test_a_mistake_gets_one_message(words, clue):
    assert clue in refusal(words)


@pytest.mark.parametrize("words", ["gemm a.h5 a.h5 -o my.cfg", "gemm a.h5 a.h5 --plan --report my.cfg"])
def test_gemm_never_overwrites_its_option_file(words):
    write("a.h5", A=np.eye(3))
    Path("my.cfg").write_text("device = cpu\n")
    assert "also uses" in refusal(f"{words} --config my.cfg")
