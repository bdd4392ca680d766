"""Reading a table once, for the sums that `monitor` checks and for a sample of its rows."""

import operator
from collections.abc import Iterator, Sequence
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
from ginigrove.tables.columns.roles import read_amounts, read_subgroups
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table, joined_tables
from ginigrove.tables.text import are_markers, as_text
from ginigrove.workflow.predict.batches import Batch, encoded_batches, table_batch, within_budget
from ginigrove.workflow.predict.predictor import Predictor

Floats = NDArray[np.float64]

_SAMPLE_ROWS, _SAMPLE_CELLS = 4_000, 1_000_000


class DecidedRows(NamedTuple):
    """The bins, weights, labels and decisions of some rows. A positive class is the last of two."""

    bins: NDArray[np.uint8]  # Rows by columns.
    weights: Floats
    truth: NDArray[np.int8]  # It is 0 or 1, or -1 for a row with no label.
    probabilities: Floats  # Rows by classes, restated to any prevalence.
    predicted: NDArray[Any]
    held_back: NDArray[np.bool_]  # Two columns: whether a row is for review, and undecided.


class Tally(NamedTuple):
    """The sums that `monitor` checks. All are sums of weights, but `rows` and `labelled_rows`."""

    rows: int
    squares: float
    bins: Floats  # Columns by bins.
    implied: Floats  # True by predicted classes, as the probabilities imply them.
    held_back: Floats
    labelled: Floats  # True by predicted classes, as any labels give them.
    labelled_squares: Floats
    labelled_rows: Floats

    @classmethod
    def of(cls, rows: DecidedRows, n_bins: int) -> "Tally":
        weights, size, known = rows.weights, rows.probabilities.shape[1], rows.truth >= 0
        implied = [np.bincount(rows.predicted, weights * p, size) for p in rows.probabilities.T]
        cells = 2 * rows.truth[known] + rows.predicted[known]
        labelled: list[Any] = [np.bincount(cells, weights[known] ** n, 4) for n in (1, 2, 0)]
        return cls(
            len(weights),
            float((weights**2).sum()),
            np.array([np.bincount(bins, weights, n_bins) for bins in rows.bins.T]),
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
    notices: list[Notice] = field(default_factory=list)
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The features of some rows, drawn by weight."""

    def __post_init__(self) -> None:
        schema = self.predictor.schema
        self.sample_bins = np.empty((0, len(schema.used)), np.uint8)
        self._keys, self._random = np.empty(0), np.random.default_rng(0)
        self._periods: list[Table] = []

    def run(self, source: Any, reading: ReadOptions) -> tuple[Tally, dict[str, dict[str, Tally]]]:
        """Read the table.

        Return the sums of all rows, and of each period of each column in `by`.
        """
        n_bins = 1 + max(len(c.profile.counts) for c in self.predictor.schema.used if c.profile)
        total, kept = None, []
        for known, batch in within_budget(self.predictor, self._batches(source, reading)):
            rows = DecidedRows._make([*known, *self._decided(batch)])
            tally = Tally.of(rows, n_bins)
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
                    tally = Tally.of(DecidedRows(*(each[some == code] for each in rows)), n_bins)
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
            yield (bins, weights, self._truth(table)), table_batch(self.predictor, table, features)

    def _bins(self, table: Table, features: pl.DataFrame) -> NDArray[np.uint8]:
        schema, finder = self.predictor.schema, table.finder()
        columns = []
        for column, cells in zip(schema.used, column_values(schema, features), strict=True):
            columns.append(bins_of(column, cells))
            if column.levels and cells.has_nulls():
                name = finder.find(column.name, "the model")
                texts = as_text(table.narrowed([name], schema.missing).frame[name])
                is_unseen = cells.is_null() & ~are_markers(texts).fill_null(True)
                columns[-1][is_unseen.to_numpy()] += 1
        return np.array(columns).T

    def _truth(self, table: Table) -> NDArray[np.int8]:
        """Return 1 for a positive row, 0 for another class, and -1 for text such as `pending`."""
        positive, name = self.predictor.calibrator.positive, table.finder().get(self.target)
        if positive is None or name is None:
            return np.full(table.rows, -1, np.int8)
        classes, cells = list(map(label_text, self.predictor.classes)), Spellings(table.frame[name])
        labels = zip(cells.distinct, map(LevelMatcher(classes).match, cells.distinct), strict=True)
        codes = {text: int(label == classes[positive]) for text, label in labels if label}
        return cells.mapped(codes, pl.Int8()).fill_null(-1).to_numpy()

    def _decided(self, batch: Batch) -> tuple[Floats, NDArray[Any], NDArray[np.bool_]]:
        found = self.predictor.predict(batch.inputs, batch.cost_columns, batch.budget)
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
