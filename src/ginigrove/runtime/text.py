"""Users' text and counts, as they appear in a message, a figure or a command."""

import os
import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from rich.cells import cell_len, chop_cells


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot drive a terminal."""
    return "".join(
        repr(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cs") else letter
        for letter in text
    )


def quote(value: object) -> str:
    text = str(value)
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"


def quote_some(values: Iterable[object], most: int = 5, spell: Callable[[Any], str] = quote) -> str:
    listed = list(values)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(spell, listed[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def elided(text: str, width: int, mark: str) -> str:
    """`text` cut to `width` cells, with `mark` in the middle: long names differ at one end."""
    if cell_len(text) <= width:
        return text
    half = (width - len(mark)) // 2
    return chop_cells(text, half)[0] + mark + chop_cells(text[::-1], half)[0][::-1]


def shell_line(*words: object) -> str:
    """A ginigrove command, quoted so that it can be pasted into this computer's shell."""
    quoted = _for_windows if os.name == "nt" else shlex.quote
    return " ".join(["ginigrove", *(quoted(str(word)) for word in words)])


def _for_windows(word: str) -> str:
    """Both cmd and PowerShell take < > & and | literally between double quotes."""
    return word if re.fullmatch(r"[\w./\\:-]+", word) else '"' + word.replace('"', '""') + '"'
