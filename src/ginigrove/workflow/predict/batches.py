"""Turning a table of new rows into what a model reads of them, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.learners.member import Floats, Inputs
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.text import counted
from ginigrove.tables.checks.overlap import FEWEST_SEEN, Digests, count_seen
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.roles import read_amounts
from ginigrove.tables.io.reading import read_batches
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table
from ginigrove.tables.text import as_text
from ginigrove.workflow.predict.keys import as_records, with_every_key
from ginigrove.workflow.predict.predictor import Predictor

# Rows are scored this many probabilities at a time, which bounds memory with hundreds of classes.
_CELLS_AT_ONCE = 2_000_000
# Reasons take milliseconds a row, so smaller steps keep the progress bar moving.
_EXPLAINED_AT_ONCE = 1_000


class Batch(NamedTuple):
    """Rows that are ready to be decided."""

    inputs: Inputs
    cost_columns: Mapping[str, Floats]
    written: Callable[[str, NDArray[np.intp]], Iterable[str | None]]
    """A function that gives a column's cells in some rows, as the user wrote them."""
    times: Table | None = None
    """The column of dates, under a budget by the day, week or month."""
    chosen: NDArray[np.bool_] | None = None
    """Under a budget, the rows that it takes, if they are part of a table."""
    previous: "Batch | None" = None
    """The same rows as the model of --against reads them."""


class BatchEncoder:
    """Turns the batches of one table into features, and adds their warnings to `notices`."""

    def __init__(
        self,
        predictor: Predictor,
        notices: list[Notice],
        explained: bool,
        trained: Digests | None = None,
    ) -> None:
        self.predictor, self.notices = predictor, notices
        self.columns = Encoder(predictor.schema)
        self._step = _EXPLAINED_AT_ONCE if explained else _CELLS_AT_ONCE // len(predictor.classes)
        self._rows, self._source = 0, ""
        self._trained = trained
        self.seen = 0
        """The number of rows so far whose digests are among those in `trained`."""

    def encode(self, table: Table) -> Iterator[tuple[Table, pl.DataFrame]]:
        """Encode one batch, and return its rows in small parts, each with its features."""
        self.notices += table.notices
        return self._parts(*self.encode_whole(table), self._rows - table.rows)

    def encode_whole(self, table: Table) -> tuple[Table, pl.DataFrame]:
        """Return the batch, with a column for any key that its records lack, and its features."""
        if table.format == "array" and table.frame.width > len(self.predictor.schema.columns):
            self.notices.append(_wider_array(table, self.predictor))
        if table.records is not None:
            table = with_every_key(table, self.predictor, self.notices)
        features = self.columns.encode(table)
        self._rows += table.rows
        self._source = table.source
        if self._trained is not None and self._rows >= FEWEST_SEEN:
            self.seen += count_seen(self._trained, features)
        return table, features

    def finish(self) -> None:
        """Add the warnings about the table as a whole, after its last batch."""
        refuse_no_rows(self._rows, self._source)
        self.notices += self.columns.notices()

    def _parts(
        self, table: Table, features: pl.DataFrame, done: int
    ) -> Iterator[tuple[Table, pl.DataFrame]]:
        for start in range(0, table.rows, self._step):
            yield table.slice(start, self._step), features.slice(start, self._step)
            report_progress("Predicting rows", done + min(start + self._step, table.rows), 0)


def refuse_no_rows(rows: int, source: str) -> None:
    if not rows:
        raise InputError(f"There are no rows in {source}. Check that it was saved in full.")


def encoded_batches(
    predictor: Predictor, source: Any, reading: ReadOptions, notices: list[Notice], explained: bool
) -> Iterator[tuple[Table, pl.DataFrame]]:
    """Read `source`, and yield its rows with their features. `notices` is complete at the end."""
    encoder = BatchEncoder(predictor, notices, explained)
    reading = predictor.schema.reading(reading)
    for table in read_batches(as_records(source), reading, list(predictor.needed)):
        yield from encoder.encode(table)
    encoder.finish()


def table_batch(predictor: Predictor, table: Table, features: pl.DataFrame) -> Batch:
    """Make a batch of the `table`, whose `features` are encoded, and read its cost columns."""
    costs = {}
    for name, column in predictor.cost_columns.items():
        if predictor.schema.kinds.get(column) == "number":
            cells = replace(table, frame=features[[column]])  # It is read one way only.
        else:
            column = table.finder().find(column, "the costs in the model's goal")
            cells = table.narrowed([column], predictor.schema.missing)
        costs[name] = read_amounts(cells, column, "cost")
    times = None
    if predictor.rule.time is not None:
        column = table.finder().find(predictor.rule.time, f"the goal {predictor.rule.goal}")
        times = replace(table.narrowed([column], predictor.schema.missing), records=None)
    return Batch(predictor.inputs(features), costs, partial(_written, table), times)


def _written(table: Table, name: str, rows: NDArray[np.intp]) -> pl.Series:
    return as_text(table.frame[table.finder().find(name, "--reasons")].gather(rows))


def _wider_array(table: Table, predictor: Predictor) -> Notice:
    message = (
        f"The array has {table.frame.width:,} columns, and the model knows "
        f"{counted(len(predictor.schema.columns), 'column')}. Check that each is in its place."
    )
    return Notice(Code.EXTRA_COLUMNS, message)
