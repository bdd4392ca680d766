"""Users' text and counts, as they appear in a message, a figure or a command."""

import os
import re
import shlex
from collections.abc import Callable, Iterable
from typing import Any

# Embeddings, overrides and isolates. One left open reverses the figures that follow it.
BIDI_CONTROLS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_UNPRINTABLE = re.compile(rf"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff{BIDI_CONTROLS}]")


def printable(text: str) -> str:
    """Return the text with control characters escaped, so that it cannot drive a terminal."""
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text)


def quote(value: object) -> str:
    text = str(value)
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"


def quote_some(values: Iterable[object], most: int = 5, spell: Callable[[Any], str] = quote) -> str:
    listed = list(values)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(spell, listed[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cell_len(text: str) -> int:
    """The width of printable text in a terminal, where a Korean letter takes two cells."""
    if text.isascii():
        return len(text)
    from rich import cells

    return cells.cell_len(text)


def elided(text: str, width: int, mark: str) -> str:
    """Cut the text to `width` cells. `mark` replaces the middle, as long names differ at an end."""
    if cell_len(text) <= width:
        return text
    from rich.cells import chop_cells

    half = (width - len(mark)) // 2
    return chop_cells(text, half)[0] + mark + chop_cells(text[::-1], half)[0][::-1]


def shell_line(*words: object) -> str:
    """A ginigrove command, quoted so that it can be pasted into this computer's shell."""
    quoted = _for_windows if os.name == "nt" else shlex.quote
    return " ".join(["ginigrove", *(quoted(str(word)) for word in words)])


def _for_windows(word: str) -> str:
    """Quote a word for cmd and PowerShell, which take < > & and | literally in double quotes."""
    return word if re.fullmatch(r"[\w./\\:-]+", word) else '"' + word.replace('"', '""') + '"'
