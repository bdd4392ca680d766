"""The outcome of reading one column as numbers or dates."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.tables.text import MARKERS, as_text

_NOTHING = pl.Series(dtype=pl.String)
REMEDIES = {
    "number": "--decimal . or --decimal , to say which is the decimal mark",
    "date": "--date-order dmy, mdy or ymd",
}


class Parsed(NamedTuple):
    values: pl.Series
    """One per row; null where the cell is missing or unreadable."""
    unread: pl.Series
    """The text of each cell that is neither readable nor a known missing marker."""
    marked: int = 0
    """How many cells held a missing marker, such as `NA` or a space."""
    convention: str | None = None
    """The decimal mark or date order that was used, where one mattered."""
    doubt: str | None = None
    """If the cells do not settle the convention, a sentence that shows one that is ambiguous."""


def fully_parsed(values: pl.Series, marked: int = 0) -> Parsed:
    return Parsed(values, _NOTHING, marked)


class Spellings:
    """A column's distinct texts, so that each is cleaned and parsed only once."""

    def __init__(self, cells: pl.Series) -> None:
        self._cells = as_text(cells)
        self._distinct = self._cells.drop_nulls().unique(maintain_order=True)
        cleaned = self._distinct.str.normalize("NFKC").str.replace_all("[\x00\u200b\ufeff]", "")
        cleaned = cleaned.str.strip_chars()
        self._is_marker = cleaned.str.to_lowercase().is_in(list(MARKERS))
        self.texts = cleaned.set(self._is_marker, None)
        """The distinct texts, cleaned; null for a missing marker."""

    def spread(self, values: pl.Series) -> Parsed:
        """Give each row the value parsed from its text."""
        per_row = self._cells.replace_strict(
            self._distinct, values, default=None, return_dtype=values.dtype
        )
        missed = self._cells.filter(per_row.is_null()).drop_nulls()
        unread = missed.filter(~missed.is_in(self._distinct.filter(self._is_marker).implode()))
        marked = len(missed) - len(unread) - int((missed == "").sum())
        return Parsed(per_row.cast(values.dtype), unread, marked)

    def first(self, chosen: pl.Series, place: Callable[[int], str]) -> tuple[str, str]:
        """The first text for which `chosen` is true, and where it is."""
        text = self._distinct.filter(chosen)[0]
        return text, place(int((self._cells == text).arg_true()[0]))


def refuse_doubt(parsed: Parsed, kind: str) -> None:
    if parsed.doubt:
        raise InputError(f"{parsed.doubt} Give {REMEDIES[kind]}.")
