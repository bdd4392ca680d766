"""Results to standard output; progress and warnings to standard error."""

import io
import json
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.cells import cell_len, chop_cells

from ginigrove.report.shell import shell_line
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.progress import listening
from ginigrove.workflow.results.notices import thinned

_NARROWEST, _WIDEST = 40, 100
_LONGEST_NAME = 32


def prepare_streams() -> None:
    """A letter that the terminal's encoding lacks is spelled out, rather than ending the run."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def width() -> int:
    return max(min(shutil.get_terminal_size().columns, _WIDEST), _NARROWEST)


def visible(value: object) -> str:
    """The text as it will appear, so that its width can be measured."""
    from ginigrove.runtime.text import printable

    encoding = sys.stdout.encoding or "utf-8"
    return printable(str(value)).encode(encoding, "backslashreplace").decode(encoding)


def shortened(value: object, most: int = _LONGEST_NAME) -> str:
    """A name cut in the middle, since long names tend to differ at one end."""
    text = visible(value)
    if cell_len(text) <= most:
        return text
    half = (most - 3) // 2
    return f"{chop_cells(text, half)[0]}...{chop_cells(text[::-1], half)[0][::-1]}"


def wrapped(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Lines that fit, counting a Korean letter as two cells. `first` and `rest` begin them."""
    rest = " " * len(first) if rest is None else rest
    lines, limit = [first], width()
    for index, word in enumerate(visible(text).split(" ")):
        if not index:
            lines[-1] += word
        elif cell_len(f"{lines[-1]} {word}") <= limit:
            lines[-1] += f" {word}"
        else:
            lines.append(rest + word)
    return lines


def aligned(rows: Sequence[Sequence[str]], sides: str = "") -> list[str]:
    """Columns two spaces apart. `sides` has `<` or `>` for each; by default `<`, then `>`."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    sides = (sides or "<").ljust(len(widths), ">")
    lines = []
    for row in rows:
        gaps = [" " * (size - cell_len(cell)) for cell, size in zip(row, widths, strict=True)]
        padded = zip(row, gaps, sides, strict=True)
        cells = [cell + gap if side == "<" else gap + cell for cell, gap, side in padded]
        lines.append(("  " + "  ".join(cells)).rstrip())
    return lines


def command_line(*words: object) -> str:
    """A command that can be pasted into the user's shell."""
    return visible(shell_line(*words))


def say(lines: Iterable[str]) -> None:
    print("\n".join(lines), flush=True)


def say_json(value: Any) -> None:
    say([json.dumps(value, indent=2, allow_nan=False)])


def tell(message: str) -> None:
    """One message on standard error: wrapped for a terminal, and a single line for a log."""
    lines = wrapped(message, rest="  ") if sys.stderr.isatty() else [visible(message)]
    print("\n".join(lines), file=sys.stderr, flush=True)


def tell_report(path: object | None) -> None:
    if path is not None:
        tell(f"Wrote the report to {path}")


def tell_warnings(notices: Iterable[Notice]) -> None:
    for notice in thinned(notices):
        tell(f"Warning [{notice.code}]: {notice.message}")


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[None]:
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
