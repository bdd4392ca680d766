"""A column's distinct texts, and the result of parsing them as numbers or dates."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote
from ginigrove.tables.table import Table
from ginigrove.tables.text import are_markers, as_text

_SAMPLE_ROWS = 5_000
REMEDIES = {
    "number": "--decimal . or --decimal , to say which is the decimal mark",
    "date": "--date-order dmy, mdy or ymd",
}


class Parsed(NamedTuple):
    values: pl.Series
    """One value for each row, null where the cell is missing or unreadable."""
    unread: pl.Series = pl.Series(dtype=pl.String)
    """The text of each cell that is neither readable nor a known missing marker."""
    marked: int = 0
    """How many cells held a missing marker, such as `NA` or a space."""
    convention: str | None = None
    """The decimal mark or date order that was used, where one mattered."""
    doubt: str | None = None
    """If the cells do not settle the convention, a sentence that shows one that is ambiguous."""
    warning: str | None = None
    """A guess that the user should hear of, but that does not stop the run."""
    limits: pl.Series = pl.Series(dtype=pl.String)
    """The text of each cell that gave only a limit, such as `<0.01`."""

    def refuse_doubt(self, kind: str) -> None:
        if self.doubt:
            raise InputError(f"{self.doubt} Give {REMEDIES[kind]}.")


class Spellings:
    """A column as its `distinct` texts and each row's index into them, so each is parsed once."""

    def __init__(self, cells: pl.Series) -> None:
        self.cells = texts = as_text(cells)
        # Looking rows up among the texts of a sample takes half the time of grouping them all.
        self.distinct = texts.gather_every(len(texts) // _SAMPLE_ROWS + 1).drop_nulls().unique()
        self._codes = texts.cast(pl.Enum(self.distinct), strict=False).to_physical()
        if self._codes.null_count() > texts.null_count():
            missed = texts.filter(self._codes.is_null()).drop_nulls().unique()
            places = np.arange(len(missed), dtype=np.uint32) + len(self.distinct)
            others = texts.replace_strict(missed, pl.Series(places), default=None)
            self._codes = self._codes.cast(pl.UInt32).fill_null(others)
            self.distinct = pl.concat([self.distinct, missed])

    def counted(self) -> dict[str, int]:
        counts = np.bincount(self._codes.drop_nulls().to_numpy())
        return dict(zip(self.distinct.to_list(), counts.tolist(), strict=True))

    def mapped(self, mapping: Mapping[str, object], dtype: pl.DataType) -> pl.Series:
        """Each row's value under `mapping`, or null where it has none."""
        values = [mapping.get(text) for text in self.distinct]
        return pl.Series(self.cells.name, values, dtype).gather(self._codes)

    @cached_property
    def cleaned(self) -> pl.Series:
        """The distinct texts, normalised and trimmed; null for a missing marker."""
        texts = self.distinct.str.normalize("NFKC").str.replace_all("[\x00\u200b\ufeff]", "")
        return texts.str.strip_chars().set(are_markers(texts), None)

    def parsed(self, values: pl.Series) -> Parsed:
        """Return the `Parsed` column, given the value that was parsed from each distinct text."""
        per_row = values.gather(self._codes).alias(self.cells.name)
        unread = self.cells_of(values.is_null() & self.cleaned.is_not_null())
        marked = per_row.null_count() - self.cells.null_count() - len(unread)
        return Parsed(per_row, unread, marked - int((self.cells == "").sum()))

    def cells_of(self, chosen: pl.Series) -> pl.Series:
        """The cells of the rows whose text is `chosen`."""
        return self.cells.filter(chosen.gather(self._codes))

    def locate(self, chosen: pl.Series, table: Table) -> str:
        """Name the first row whose text is `chosen`, as in `'x' in 'age' on line 5 of a.csv`."""
        row = int(chosen.gather(self._codes).arg_true()[0])
        return f"{quote(self.cells[row])} in {quote(self.cells.name)} on {table.place(row)}"
