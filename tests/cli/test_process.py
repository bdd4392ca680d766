"""What only a process of its own can show."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import ginigrove

COMMAND = [sys.executable, "-m", "ginigrove"]
HEAVY = ("numba", "sklearn", "polars", "plotly", "jinja2", "numpy", "rich")


def imported_by(script):
    script += f"\nimport sys; print(*(name for name in {HEAVY} if name in sys.modules))"
    return subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()


def test_help_imports_nothing_heavy():
    *helped, heavy = imported_by("""
import contextlib
from ginigrove.cli import app, main
for words in [[], *([command.callback.__name__] for command in app.registered_commands)]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
""")
    assert sum(line.startswith("Usage: ginigrove") for line in helped) > 8
    assert heavy == ""


def test_evaluating_arrays_needs_no_forest_and_no_tables():
    script = "import ginigrove; ginigrove.evaluate([0, 1, 1], scores=[0.1, 0.7, 0.9])"
    assert imported_by(script) == ["numpy"]


def test_every_public_name_is_there():
    assert all(getattr(ginigrove, name) for name in ginigrove.__all__)
    assert not hasattr(ginigrove, "fit")


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/stdin")
def test_a_file_on_standard_input_is_not_written_over(run):
    with Path("new.csv").open() as rows:
        words = [*COMMAND, "predict", "model.grove", "-", "-o", "new.csv"]
        ended = subprocess.run(words, stdin=rows, capture_output=True, text=True)
    assert (ended.returncode, "also an input" in ended.stderr) == (2, True)


@pytest.mark.skipif(os.name == "nt", reason="a closed pipe is another error there")
def test_a_closed_pipe_ends_quietly(run):
    words = [*COMMAND, "evaluate", "rows.csv", "--target=y", "--positive=fraud", "--score=amount"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a POSIX shell and /dev/full")
@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("--version >&-", 2, "Error: Cannot write to standard output"),
        ("--version >/dev/full", 2, "Error: Cannot write to standard output"),
        ("--help >/dev/full", 2, "Error: "),
        ("evaluate - --target y --score s <&-", 2, "Error: "),
        ("train absent.csv --target y -o . 2>&-", 2, ""),
        ("train absent.csv --target y -o . 2>/dev/full", 2, ""),
        ("--version 2>&- >/dev/null", 0, ""),
    ],
)
def test_a_closed_or_full_stream_gives_no_traceback(line, status, message):
    ended = subprocess.run(f"{shlex.join(COMMAND)} {line}", shell=True, capture_output=True)
    assert (ended.returncode, ended.stdout) == (status, b"")
    assert ended.stderr.startswith(message.encode()) and ended.stderr.count(b"\n") == bool(message)


def test_a_terminal_without_korean_spells_it_out(run):
    Path("k.csv").write_text("y,guess\n정상,정상\n사기,정상\n정상,사기\n", encoding="utf-8")
    words = [*COMMAND, "evaluate", "k.csv", "--target=y", "--predicted=guess"]
    out = subprocess.check_output(words, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "사기".encode("ascii", "backslashreplace") in out
