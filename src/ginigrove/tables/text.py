"""Cells as text: comparing spellings, spotting missing markers, quoting them in messages."""

import json
import re
import unicodedata
from collections.abc import Iterable

import polars as pl

# These never name a real thing.
SURE_MARKERS = frozenset(
    {"", "?", "n/a", "nan", "null", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#ref!"}
    | {"#name?", "#num!", "#null!", "#spill!", "#calc!"}
)
# These are missing among numbers or dates, but among text they may be Namibia or a grade.
MARKERS = SURE_MARKERS | {"na", "n.a.", "none", "nat", "nil", "missing", ".", "..", "-", "--"}
MARKERS |= {"\N{EN DASH}", "\N{EM DASH}"}

TRUTH = {"true": True, "false": False, "yes": True, "no": False}

_INVISIBLE = re.compile("[\x00\u200b\u2060\ufeff]")
_GAPS = re.compile(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])|(?<=[^\W\d])\.$")
_WHOLE_FLOAT = r"^(-?\d+)\.0$"


def tidy(text: str) -> str:
    """`text` without outer space or invisible characters, its accents composed."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()


def fold(text: str) -> str:
    """What spellings that differ only in case, spacing or a final full stop have in common."""
    plain = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return _GAPS.sub(" ", plain).strip() or plain


def is_marker(text: str, markers: frozenset[str] = MARKERS) -> bool:
    return tidy(text).lower() in markers


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot drive a terminal."""
    return "".join(
        repr(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cs") else letter
        for letter in text
    )


def quote(value: object) -> str:
    text = str(value)
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"


def quote_some(values: Iterable[object], most: int = 5) -> str:
    listed = list(values)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(quote, listed[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_opaque(dtype: pl.DataType) -> bool:
    """Whether cells of this type are lists, records or bytes, rather than single values."""
    return dtype.is_nested() or dtype in (pl.Binary, pl.Object)


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as the text that a CSV of it would hold, with 7.0 as 7."""
    if cells.dtype == pl.String:
        return cells
    if is_opaque(cells.dtype):
        written = [
            None if cell is None else json.dumps(cell, default=str, ensure_ascii=False)
            for cell in cells.to_list()
        ]
        return pl.Series(cells.name, written, pl.String)
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.replace(_WHOLE_FLOAT, "$1")
    return cells.cast(pl.String)
