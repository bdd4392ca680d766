"""From new rows to the columns that `predict` adds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.evaluation.calibrator import Calibrator, Scores
from ginigrove.evaluation.costs import cost_matrix, decide_classes
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.progress import report_progress
from ginigrove.runtime.spelling import label_text
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.labels import Label
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.io.frames import series_of_objects
from ginigrove.tables.io.reading import read_batches
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table

# Rows are scored this many probabilities at a time, which bounds memory with hundreds of classes.
_CELLS_AT_ONCE = 2_000_000
# Reasons take milliseconds a row, so smaller steps keep the progress bar moving.
_EXPLAINED_AT_ONCE = 1_000


@dataclass(frozen=True, eq=False)
class Predictor:
    """All of a model that new rows meet. It knows nothing of training."""

    schema: Schema
    forest: RandomForestClassifier
    classes: tuple[Label, ...]
    scale: Calibrator
    threshold: float | None
    goal: str | None

    @cached_property
    def costs(self) -> NDArray[np.float64] | None:
        return cost_matrix(self.goal, self.classes) if self.scale.positive is None else None

    def stream(
        self, source: Any, reading: ReadOptions, notices: list[Notice], *, explained: bool
    ) -> Iterator[tuple[Table, pl.DataFrame]]:
        """Batches of rows, each with its features. `notices` is complete after the last."""
        encoder, done = Encoder(self.schema), 0
        for batch in read_batches(source, reading, self.schema.required):
            notices += batch.notices
            for part, features in self.steps(batch, encoder.encode(batch), explained=explained):
                yield part, features
                done += part.rows
                report_progress("Predicting rows", done, 0)
        if not done:
            raise InputError(
                f"There are no rows in {batch.source}. Check that it was saved in full."
            )
        notices += encoder.notices()

    def steps(
        self, batch: Table, features: pl.DataFrame, *, explained: bool
    ) -> Iterator[tuple[Table, pl.DataFrame]]:
        step = _EXPLAINED_AT_ONCE if explained else _CELLS_AT_ONCE // len(self.classes)
        for start in range(0, batch.rows, step):
            is_inside = np.arange(batch.rows) // step == start // step
            yield batch.filter(is_inside), features.slice(start, step)

    def columns(self, features: pl.DataFrame) -> pl.DataFrame:
        raw, positive = self.forest.predict_proba(features), self.scale.positive
        probability = self.scale.calibrated(self.scale.deciding(raw))
        if positive is None:
            return self._frame(decide_classes(probability, self.costs), None, probability)
        assert self.threshold is not None
        flagged = probability >= self.threshold
        if len(self.classes) == 2:
            return self._frame(np.where(flagged, positive, 1 - positive), probability, None)
        shares = self.scale.other_shares(raw)
        by_class = shares * (1 - probability[:, None])
        by_class[:, positive] = probability
        codes = np.where(flagged, positive, decide_classes(shares))
        return self._frame(codes, probability, by_class)

    def _frame(
        self, codes: Any, probability: Scores | None, by_class: Scores | None
    ) -> pl.DataFrame:
        columns = [series_of_objects("prediction", self.classes).gather(codes)]
        if probability is not None:
            columns.append(pl.Series("probability", probability))
        if by_class is not None:
            for label, values in zip(self.classes, by_class.T, strict=True):
                columns.append(pl.Series(f"probability_{label_text(label)}", values))
        return pl.DataFrame(columns)
