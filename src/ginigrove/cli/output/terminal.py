"""Results to standard output; progress and warnings to standard error.

Lines are wrapped and aligned here, by Rich's measure of width. `textwrap` counts a Korean letter as
one cell, and Rich's own layout takes 50 ms to import, a tenth of the whole of `ginigrove show`.
"""

import io
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.progress import listening
from ginigrove.runtime.text import cell_len, elided, printable, shell_line
from ginigrove.workflow.results.notices import thinned

_NARROWEST, _WIDEST = 40, 100


def prepare_streams() -> None:
    """Replace closed standard streams, and escape the letters that their encoding lacks."""
    # A closed standard output is opened for reading, so that results fail to print, not vanish.
    for name, flags in {"stdin": os.O_RDONLY, "stdout": os.O_RDONLY, "stderr": os.O_WRONLY}.items():
        if (stream := getattr(sys, name)) is None:
            stream = os.fdopen(os.open(os.devnull, flags), "r" if name == "stdin" else "w")
            setattr(sys, name, stream)
        if name != "stdin" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def drop_unwritten() -> None:
    """Discard output that cannot be written, so that Python does not complain again on exit."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def width() -> int:
    return max(min(shutil.get_terminal_size().columns, _WIDEST), _NARROWEST)


def visible(value: object) -> str:
    """Return the text as it will appear, so that its width can be measured."""
    encoding = sys.stdout.encoding or "utf-8"
    return printable(str(value)).encode(encoding, "backslashreplace").decode(encoding)


def shortened(name: object, most: int = 32) -> str:
    return elided(visible(name), most, "...")


def wrapped(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Wrap text. `first` begins the first line, and `rest` or as many spaces begins the others."""
    rest = " " * len(first) if rest is None else rest
    head, *words = visible(text).split(" ")
    lines = [first + head]
    for word in words:
        if cell_len(f"{lines[-1]} {word}") <= width():
            lines[-1] += f" {word}"
        else:
            lines.append(rest + word)
    return lines


def command_line(*words: object) -> str:
    return visible(shell_line(*words))


def say(lines: Iterable[str]) -> None:
    try:
        print("\n".join(lines), flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write to standard output: {error.strerror}.") from error


def say_json(value: Any) -> None:
    say([json.dumps(value, indent=2, allow_nan=False)])


def tell(message: str) -> None:
    """Print a message on standard error, wrapped for a terminal and on one line for a log."""
    lines = wrapped(message, rest="  ") if sys.stderr.isatty() else [visible(message)]
    with suppress(OSError):  # a lost message is no reason to stop the work
        print("\n".join(lines), file=sys.stderr, flush=True)


def tell_report(path: object | None) -> None:
    if path is not None:
        tell(f"Wrote the report to {path}")


def tell_warnings(notices: Iterable[Notice]) -> None:
    for notice in thinned(notices):
        tell(f"Warning [{notice.code}]: {notice.message}")


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[None]:
    """Show the progress that the block reports, if standard error is a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), "{task.fields[count]}", TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Preparing", total=None, count="")

    def advance(stage: str, done: int, total: int) -> None:
        count = f"{done:,}/{total:,}" if total else f"{done:,}"
        bar.update(task, description=stage, completed=done, total=total or None, count=count)

    with bar, listening(advance):
        yield
