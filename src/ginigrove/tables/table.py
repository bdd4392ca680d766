"""A table as it was read, before the types of its columns are inferred."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import printable
from ginigrove.tables.names import ColumnFinder
from ginigrove.tables.options import ReadOptions

Format = Literal["CSV", "workbook", "Parquet", "JSON Lines", "frame", "array", "records"]


@dataclass(frozen=True, eq=False)
class Table:
    """A whole table, or one batch of its rows."""

    frame: pl.DataFrame
    """The cells as they were: all text from a CSV, otherwise in the source's own types."""
    source: str
    """The name of the file or frame, for messages."""
    positions: NDArray[np.int64]
    """Each row's line in a text file or row in any other source, from 1."""
    options: ReadOptions = field(default_factory=ReadOptions)
    details: dict[str, str] = field(default_factory=dict)
    """How it was read, for display only: encoding, separator, sheet and header."""
    notices: tuple[Notice, ...] = ()
    format: Format | None = None
    separator: str | None = None
    """The field separator of a text file."""
    decimal: str | None = None
    """The decimal mark that its first rows show, if they show one."""
    records: Sequence[Mapping[Any, Any]] | None = None
    """The rows as they were given, if they were records. `filter` drops them."""

    @property
    def rows(self) -> int:
        return self.frame.height

    @property
    def has_own_types(self) -> bool:
        """Whether the source declares its column types, so that its text is meant as text."""
        return self.format not in (None, "CSV", "workbook")

    def finder(self) -> ColumnFinder:
        return ColumnFinder(self.frame.columns, self.source, self.details.get("encoding", "utf-8"))

    def describe(self) -> str:
        """How it was read, in one line, such as `CSV, encoding cp949, separator ','`."""
        details = self.details | ({"decimal": "comma"} if self.decimal == "," else {})
        return printable(", ".join([str(self.format), *map(" ".join, details.items())]))

    def place(self, row: int) -> str:
        """Where a row came from, such as `line 7 of data.csv`."""
        unit = "line" if "separator" in self.details or self.format == "JSON Lines" else "row"
        return f"{unit} {self.positions[row]} of {self.source}"

    def filter(self, wanted: NDArray[np.bool_]) -> "Table":
        if wanted.all():
            return self
        frame = self.frame.filter(pl.Series(wanted))
        return replace(self, frame=frame, positions=self.positions[wanted], records=None)

    def slice(self, start: int, length: int) -> "Table":
        """Only the first slice has the warnings."""
        return replace(
            self,
            frame=self.frame.slice(start, length),
            positions=self.positions[start : start + length],
            notices=() if start else self.notices,
            records=self.records and self.records[start : start + length],
        )

    def narrowed(self, names: Sequence[str], missing: Iterable[str] = ()) -> "Table":
        """Only these columns, with the values of --missing and of `missing` made null."""
        frame = self.frame[list(names)]
        markers = [marker.strip() for marker in (*self.options.missing, *missing)]
        if markers:
            frame = pl.DataFrame([_blank(cells, markers) for cells in frame])
        return replace(self, frame=frame)


def _blank(cells: pl.Series, markers: list[str]) -> pl.Series:
    numbers = pl.Series(markers).cast(pl.Float64, strict=False).drop_nulls().to_list()
    if cells.dtype.is_numeric():
        marked = cells.cast(pl.Float64).is_in(numbers)
    elif cells.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Date):
        text = cells.cast(pl.String).str.strip_chars()
        # -999 also stands for -999.0, but 7 does not stand for the code 007.
        marked = text.is_in(markers) | text.str.replace(r"[.,]0+$", "").is_in(markers)
    else:
        return cells
    return pl.select(pl.when(~marked).then(cells).alias(cells.name)).to_series()


def joined_tables(batches: Sequence[Table]) -> Table:
    return replace(
        batches[-1],
        frame=pl.concat([batch.frame for batch in batches], rechunk=False),
        positions=np.concatenate([batch.positions for batch in batches]),
        notices=tuple(notice for batch in batches for notice in batch.notices),
    )


def numbered(frame: pl.DataFrame, source: str, first: int = 1, **fields: Any) -> Table:
    """A table whose rows are consecutive in their source."""
    return Table(frame, source, np.arange(first, first + frame.height, dtype=np.int64), **fields)
