"""A table of new rows to what a model reads of them, a batch at a time."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.evaluation.rule import best_rows
from ginigrove.learners.member import Floats, Inputs
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.text import counted
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.roles import read_amounts
from ginigrove.tables.io.reading import read_batches
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table
from ginigrove.tables.text import as_text
from ginigrove.workflow.predict.keys import as_records, with_every_key
from ginigrove.workflow.predict.predictor import Predictor

Rows = TypeVar("Rows")

# Rows are scored this many probabilities at a time, which bounds memory with hundreds of classes.
_CELLS_AT_ONCE = 2_000_000
# Reasons take milliseconds a row, so smaller steps keep the progress bar moving.
_EXPLAINED_AT_ONCE = 1_000
_SAMPLE_ROWS = 1_000


class Batch(NamedTuple):
    """Rows that are ready to be decided."""

    inputs: Inputs
    cost_columns: Mapping[str, Floats]
    written: Callable[[str, NDArray[np.intp]], Iterable[str | None]]
    """Gives a column's cells in some rows, as the user wrote them."""
    budget: int | None = None
    """Under `top:N`, how many of the N fall to these rows, if they are part of a table."""


class BatchEncoder:
    """Turns the batches of one table into features, and adds their warnings to `notices`."""

    def __init__(self, predictor: Predictor, notices: list[Notice], explained: bool) -> None:
        self.predictor, self.notices, self._explained = predictor, notices, explained
        self._encoder, self._rows, self._source = Encoder(predictor.schema), 0, ""
        self.sample: pl.DataFrame | None = None
        """The features of the first rows."""

    def encode(self, table: Table) -> Iterator[tuple[Table, pl.DataFrame]]:
        """Its rows in parts, each with its features."""
        self.notices += table.notices
        if table.format == "array" and table.frame.width > len(self.predictor.schema.columns):
            self.notices.append(_wider_array(table, self.predictor))
        if table.records is not None:
            table = with_every_key(table, self.predictor, self.notices)
        features = self._encoder.encode(table)
        self.sample = self.sample if self._rows else features.head(_SAMPLE_ROWS)
        before, self._rows, self._source = self._rows, self._rows + table.rows, table.source
        return _with_progress(
            small_batches(self.predictor, table, features, self._explained), before
        )

    def finish(self) -> None:
        if not self._rows:
            raise InputError(
                f"There are no rows in {self._source}. Check that it was saved in full."
            )
        self.notices += self._encoder.notices()


def encoded_batches(
    predictor: Predictor, source: Any, reading: ReadOptions, notices: list[Notice], explained: bool
) -> Iterator[tuple[Table, pl.DataFrame]]:
    """Batches of rows, each with its features. `notices` is complete after the last."""
    encoder = BatchEncoder(predictor, notices, explained)
    for table in read_batches(as_records(source), reading, list(predictor.needed)):
        yield from encoder.encode(table)
    encoder.finish()


def small_batches(
    predictor: Predictor, batch: Table, features: pl.DataFrame, explained: bool
) -> Iterator[tuple[Table, pl.DataFrame]]:
    step = _EXPLAINED_AT_ONCE if explained else _CELLS_AT_ONCE // len(predictor.classes)
    for start in range(0, batch.rows, step):
        yield batch.slice(start, step), features.slice(start, step)


def table_batch(predictor: Predictor, table: Table, features: pl.DataFrame) -> Batch:
    """`features` were encoded from `table`."""
    costs = {}
    for name, column in predictor.cost_columns.items():
        if predictor.schema.kinds.get(column) == "number":
            cells = replace(table, frame=features[[column]])  # so that it is read one way only
        else:
            column = table.finder().find(column, "the costs in the model's goal")
            cells = table.narrowed([column], predictor.schema.missing)
        costs[name] = read_amounts(cells, column, "cost")
    return Batch(predictor.inputs(features), costs, partial(_written, table))


def within_budget(
    predictor: Predictor, batches: Iterable[tuple[Rows, Batch]]
) -> Iterator[tuple[Rows, Batch]]:
    """The batches with their shares of any budget. They wait on disk until the last is scored."""
    if predictor.rule.budget is None:
        yield from batches
        return
    with tempfile.TemporaryFile() as held:
        merits = []
        for table, batch in batches:
            merits.append(best_merits(predictor, batch))
            pickle.dump((table, batch), held, pickle.HIGHEST_PROTOCOL)
        held.seek(0)
        for share in budget_shares(merits, predictor.rule.budget):
            table, batch = pickle.load(held)
            yield table, batch._replace(budget=share)


def best_merits(predictor: Predictor, batch: Batch) -> Floats:
    """What a budget ranks rows by, for those that would be flagged if no other batch came."""
    found = predictor.predict(batch.inputs, batch.cost_columns)
    saving = found.decisions.expected_saving
    return np.asarray(found.probability if saving is None else saving)[found.decisions.predicted]


def budget_shares(merits: Sequence[Floats], budget: int) -> list[int]:
    """How many of the best rows of all are in each batch, given each batch's `best_merits`."""
    owners = np.repeat(np.arange(len(merits)), list(map(len, merits)))
    taken = best_rows(np.concatenate([[], *merits]), budget)
    return np.bincount(owners[taken], minlength=len(merits)).tolist()


def _with_progress(
    parts: Iterable[tuple[Table, pl.DataFrame]], done: int
) -> Iterator[tuple[Table, pl.DataFrame]]:
    for part, features in parts:
        yield part, features
        report_progress("Predicting rows", done := done + part.rows, 0)


def _written(table: Table, name: str, rows: NDArray[np.intp]) -> pl.Series:
    return as_text(table.frame[table.finder().find(name, "--reasons")].gather(rows))


def _wider_array(table: Table, predictor: Predictor) -> Notice:
    message = (
        f"The array has {table.frame.width:,} columns, and the model knows "
        f"{counted(len(predictor.schema.columns), 'column')}. Check that each is in its place."
    )
    return Notice("extra_columns", message)
