"""A table as it was read, before the types of its columns are inferred."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import printable
from ginigrove.tables.limits import batch_rows
from ginigrove.tables.names import ColumnFinder
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.text import as_text

Format = Literal[
    "CSV",
    "workbook",
    "Parquet",
    "Feather",
    "JSON",
    "JSON Lines",
    "SPSS",
    "Stata",
    "SAS",
    "SAS transport",
    "frame",
    "array",
    "records",
]
POSITION_BITS = 40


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
    """How the table was read, for display only: encoding, separator, sheet and header."""
    notices: tuple[Notice, ...] = ()
    format: Format | None = None
    separator: str | None = None
    """The field separator of a text file."""
    decimal: str | None = None
    """The decimal mark that the first rows show, if they show one."""
    records: Sequence[Mapping[Any, Any]] | None = None
    """The rows as they were given, if they were records. `filter` drops them."""
    parents: Mapping[str, str] = field(default_factory=dict)
    """For each column that was made from a field of nested objects, the column that holds them."""
    zones: Mapping[str, tzinfo] = field(default_factory=dict)
    """The zones of those columns of times that `frame` holds in UTC."""
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each labelled column of a statistics package, the label of each code."""
    files: Sequence[str] = ()
    """The files of a folder. Above `POSITION_BITS`, a position holds the index of its file."""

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
        """How the table was read, in one line, such as `CSV, encoding cp949, separator ','`."""
        details = self.details | ({"decimal": "comma"} if self.decimal == "," else {})
        return printable(", ".join([str(self.format), *map(" ".join, details.items())]))

    def place(self, row: int) -> str:
        """Where a row came from, such as `line 7 of data.csv`."""
        unit = "line" if "separator" in self.details or self.format == "JSON Lines" else "row"
        index, position = divmod(int(self.positions[row]), 1 << POSITION_BITS)
        return f"{unit} {position} of {self.files[index] if self.files else self.source}"

    def filter(self, wanted: NDArray[np.bool_]) -> "Table":
        if wanted.all():
            return self
        frame = self.frame.filter(pl.Series(wanted))
        return replace(self, frame=frame, positions=self.positions[wanted], records=None)

    def take(self, rows: NDArray[np.intp]) -> "Table":
        """Return these rows, in this order. A row may be taken several times."""
        return replace(self, frame=self.frame[rows], positions=self.positions[rows], records=None)

    def slice(self, start: int, length: int) -> "Table":
        """The rows from `start` on. Only a slice from the first row keeps the warnings."""
        return replace(
            self,
            frame=self.frame.slice(start, length),
            positions=self.positions[start : start + length],
            notices=() if start else self.notices,
            records=self.records and self.records[start : start + length],
        )

    def batches(self, batch_bytes: int | None) -> Iterator["Table"]:
        """Divide the table into slices of about `batch_bytes` each.

        None gives one slice of all rows.
        """
        step = batch_rows(self.rows, self.frame.width, batch_bytes)
        return (self.slice(start, step) for start in range(0, max(self.rows, 1), step))

    def with_labels(self, name: str) -> "Table":
        """The table with this column's value labels in place of its codes."""
        labelled = as_text(self.frame[name]).replace(self.value_labels[name])
        return replace(self, frame=self.frame.with_columns(labelled.cast(pl.Categorical)))

    def with_codes(self, name: str) -> "Table":
        """The table with this column's codes in place of its value labels."""
        if self.frame[name].dtype != pl.Categorical:
            return self
        codes = {label: code for code, label in self.value_labels[name].items()}
        cells = as_text(self.frame[name]).replace(codes)
        return replace(self, frame=self.frame.with_columns(cells))

    def narrowed(self, names: Sequence[str], missing: Iterable[str] = ()) -> "Table":
        """Keep only these columns, and make the values of --missing and of `missing` null."""
        frame = self.frame[list(names)]
        markers = [marker.strip() for marker in (*self.options.missing, *missing)]
        if markers:
            frame = pl.DataFrame([_blank(cells, self._spelled(cells, markers)) for cells in frame])
        return replace(self, frame=frame)

    def _spelled(self, cells: pl.Series, markers: list[str]) -> list[str]:
        """Return the markers of a missing value, and any value labels they have in this column."""
        labels = self.value_labels.get(cells.name, {})
        return [*markers, *(labels[marker] for marker in markers if marker in labels)]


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
    """Make a table of the frame, whose rows are consecutive in their source from `first` on."""
    return Table(frame, source, np.arange(first, first + frame.height, dtype=np.int64), **fields)
