"""Reading a table once, for the sums that `monitor` checks and for a sample of its rows."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.evaluation.rule import BANDS
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import LevelMatcher, label_text
from ginigrove.runtime.text import quote
from ginigrove.tables.columns.drift import bins_of, column_values
from ginigrove.tables.columns.parsed import Spellings
from ginigrove.tables.columns.roles import read_amounts, read_days, read_subgroups
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table, joined_tables
from ginigrove.tables.text import are_markers, as_text
from ginigrove.workflow.monitor.columns import pooled_levels, watched
from ginigrove.workflow.predict.batches import Batch, encoded_batches, table_batch
from ginigrove.workflow.predict.budgets import within_budget
from ginigrove.workflow.predict.predictor import Predictor

Floats = NDArray[np.float64]

_SAMPLE_ROWS, _SAMPLE_CELLS = 4_000, 1_000_000


class DecidedRows(NamedTuple):
    """The bins, weights, labels and decisions of some rows. A positive class is the last of two."""

    bins: NDArray[np.uint8]  # Rows by columns.
    levels: NDArray[np.int32]  # Rows by the columns with pooled levels: a place in `Tally.levels`.
    weights: Floats
    truth: NDArray[np.int16]  # The class, or -1 for a row with no label.
    probabilities: Floats  # Rows by classes, restated to any prevalence.
    predicted: NDArray[Any]
    held_back: NDArray[np.bool_]  # Two columns: whether a row is for review, and undecided.


class Tally(NamedTuple):
    """The sums that `monitor` checks. All are sums of weights, but `rows` and `labelled_rows`."""

    rows: int
    squares: float
    bins: Floats  # Columns by bins.
    levels: Floats  # The levels of each column that has `pooled_levels` in turn, and then missing.
    implied: Floats  # True by predicted classes, as the probabilities imply them.
    held_back: Floats
    # True by predicted classes, as any labels give them. With no positive class, the second column
    # has the rows that were decided wrongly, and then those that were decided rightly.
    labelled: Floats
    labelled_squares: Floats
    labelled_rows: Floats

    @classmethod
    def of(cls, rows: DecidedRows, n_bins: int, n_levels: int) -> "Tally":
        weights, size, known = rows.weights, rows.probabilities.shape[1], rows.truth >= 0
        implied = [np.bincount(rows.predicted, weights * p, size) for p in rows.probabilities.T]
        truth, predicted = rows.truth[known], rows.predicted[known]
        cells = 2 * truth + predicted if size == 2 else 2 * (truth == predicted) + 1
        labelled: list[Any] = [np.bincount(cells, weights[known] ** n, 4) for n in (1, 2, 0)]
        width = rows.levels.shape[1]
        levels: Any = np.bincount(rows.levels.ravel(), weights.repeat(width), n_levels + 1)
        return cls(
            len(weights),
            float((weights**2).sum()),
            np.array([np.bincount(bins, weights, n_bins) for bins in rows.bins.T]),
            levels,
            np.array(implied),
            (rows.held_back.T * weights).sum(axis=1),
            *(sums.reshape(2, 2) for sums in labelled),
        )

    def plus(self, other: "Tally") -> "Tally":
        return Tally._make(map(operator.add, self, other))


@dataclass
class Scan:
    """One pass over a table. Memory is bounded, except that `by` keeps all `DecidedRows`."""

    predictor: Predictor
    target: str
    by: Sequence[str]
    weight: str | None
    usual_weight: str | None
    """The model's own weight column, which serves if the table has it."""
    time: str | None
    """The model's own column of times."""
    notices: list[Notice] = field(default_factory=list)
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The features of some rows, drawn by weight."""

    def __post_init__(self) -> None:
        schema = self.predictor.schema
        self.sample_bins = np.empty((0, len(schema.used)), np.uint8)
        self._keys, self._random = np.empty(0), np.random.default_rng(0)
        self._periods: list[Table] = []
        self._columns = list(map(watched, schema.used))
        self._level_ends = np.cumsum(list(map(pooled_levels, schema.used)))
        self.spans: dict[str, list[int]] = {
            str(n): [] for n in (self.time, *self.by) if n is not None
        }
        """For each of these columns that holds dates, the first and last day of every batch."""

    def run(self, source: Any, reading: ReadOptions) -> tuple[Tally, dict[str, dict[str, Tally]]]:
        """Read the table.

        Return the sums of all rows, and of each period of each column in `by`.
        """
        n_bins = 1 + max(len(column.profile.counts) for column in self._columns if column.profile)
        sizes = n_bins, int(self._level_ends[-1])
        total, kept = None, []
        for known, batch in within_budget(
            self.predictor, self._batches(source, reading), self.notices
        ):
            rows = DecidedRows._make([*known, *self._decided(batch)])
            tally = Tally.of(rows, *sizes)
            total = tally if total is None else total.plus(tally)
            if self.by:
                kept.append(rows)
        assert total is not None
        if not total.squares:
            raise InputError(f"Every weight in {quote(self.weight)} is 0. Give --weight another.")
        periods: dict[str, dict[str, Tally]] = {}
        for column in self.by:
            labels, codes = read_subgroups(joined_tables(self._periods), column)
            by_batch = np.split(codes, np.cumsum([len(rows.weights) for rows in kept])[:-1])
            own: dict[int, Tally] = {}
            for rows, some in zip(kept, by_batch, strict=True):
                for code in np.unique(some[rows.weights > 0]).tolist():
                    tally = Tally.of(DecidedRows(*(each[some == code] for each in rows)), *sizes)
                    own[code] = own[code].plus(tally) if code in own else tally
            periods[column] = {labels[code]: own[code] for code in sorted(own)}
        return total, periods

    def _batches(self, source: Any, reading: ReadOptions) -> Iterator[tuple[Any, Batch]]:
        for table, features in encoded_batches(
            self.predictor, source, reading, self.notices, False
        ):
            finder, weights = table.finder(), np.ones(table.rows)
            self.by = list(dict.fromkeys(finder.find(name, "--by") for name in self.by))
            if self.by:
                self._periods.append(replace(table, frame=table.frame[self.by], records=None))
            if self.weight is None and self.usual_weight is not None:
                self.weight = finder.get(self.usual_weight)
            if self.weight is not None:
                self.weight = finder.find(self.weight, "--weight")
                weights = read_amounts(table, self.weight, "weight")
            self.notices += finder.notices
            bins = self._bins(table, features)
            self._draw(features, bins, weights)
            self._note_span(table)
            known = bins, self._levels(features), weights, self._truth(table)
            yield known, table_batch(self.predictor, table, features)

    def _note_span(self, table: Table) -> None:
        spans, self.spans = self.spans, {}
        for name, ends in spans.items():
            with suppress(InputError):  # The span only names the rows, so they need not have one.
                days = read_days(table, table.finder().find(name, "--time"))
                self.spans[name] = [*ends, int(days.min()), int(days.max())]

    def _levels(self, features: pl.DataFrame) -> NDArray[np.int32]:
        ends = self._level_ends.tolist()
        places = [
            (features[column.name].to_physical().cast(pl.Int32) + (end - size)).fill_null(ends[-1])
            for column, end in zip(self._columns, ends, strict=True)
            if (size := pooled_levels(column))
        ]
        return np.array(places, np.int32).reshape(-1, features.height).T

    def _bins(self, table: Table, features: pl.DataFrame) -> NDArray[np.uint8]:
        schema, finder = self.predictor.schema, table.finder()
        columns = []
        for column, cells in zip(self._columns, column_values(schema, features), strict=True):
            columns.append(bins_of(column, cells))
            if column.levels and cells.has_nulls():
                name = finder.find(column.name, "the model")
                texts = as_text(table.narrowed([name], schema.missing).frame[name])
                is_unseen = cells.is_null() & ~are_markers(texts).fill_null(True)
                columns[-1][is_unseen.to_numpy()] += 1
        return np.array(columns).T

    def _truth(self, table: Table) -> NDArray[np.int16]:
        """Return each row's class, or whether it is positive, and -1 for text such as `pending`."""
        positive, name = self.predictor.calibrator.positive, table.finder().get(self.target)
        if name is None:
            return np.full(table.rows, -1, np.int16)
        classes, cells = list(map(label_text, self.predictor.classes)), Spellings(table.frame[name])
        known = {
            label: n if positive is None else int(n == positive) for n, label in enumerate(classes)
        }
        labels = zip(cells.distinct, map(LevelMatcher(classes).match, cells.distinct), strict=True)
        codes = {text: known[label] for text, label in labels if label}
        return cells.mapped(codes, pl.Int16()).fill_null(-1).to_numpy()

    def _decided(self, batch: Batch) -> tuple[Floats, NDArray[Any], NDArray[np.bool_]]:
        found = self.predictor.predict(batch.inputs, batch.cost_columns, batch.chosen)
        decisions, probabilities = found.decisions, found.by_class
        if found.probability is not None:
            chance = self.predictor.rule.restate(found.probability)
            probabilities = np.column_stack([1 - chance, chance])
        held_back = np.zeros((len(found.codes), 2), bool)
        if decisions.band is not None:
            held_back[:, 0] = decisions.band == BANDS.index("review")
        if decisions.undecided is not None:
            held_back[:, 1] = decisions.undecided
        return np.asarray(probabilities), decisions.predicted.astype(np.int32), held_back

    def _draw(self, features: pl.DataFrame, bins: NDArray[np.uint8], weights: Floats) -> None:
        """Add a batch to the weighted random sample, which keeps the rows with the least keys."""
        with np.errstate(divide="ignore", over="ignore"):
            keys = np.append(self._keys, self._random.exponential(size=len(weights)) / weights)
        size = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // features.width, 200), len(keys))
        least = np.sort(np.argpartition(keys, size - 1)[:size])
        self._keys, self.sample = keys[least], self.sample.vstack(features)[least]
        self.sample_bins = np.concatenate([self.sample_bins, bins])[least]
