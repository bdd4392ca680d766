"""A table of new rows to their features, a batch at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.progress import report_progress
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.io.reading import read_batches
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table
from ginigrove.workflow.predict.predictor import Predictor

# Rows are scored this many probabilities at a time, which bounds memory with hundreds of classes.
_CELLS_AT_ONCE = 2_000_000
# Reasons take milliseconds a row, so smaller steps keep the progress bar moving.
_EXPLAINED_AT_ONCE = 1_000


def encoded_batches(
    predictor: Predictor, source: Any, reading: ReadOptions, notices: list[Notice], explained: bool
) -> Iterator[tuple[Table, pl.DataFrame]]:
    """Batches of rows, each with its features. `notices` is complete after the last."""
    encoder, done = Encoder(predictor.schema), 0
    for batch in read_batches(source, reading, predictor.schema.required):
        notices += batch.notices
        for part, features in small_batches(predictor, batch, encoder.encode(batch), explained):
            yield part, features
            done += part.rows
            report_progress("Predicting rows", done, 0)
    if not done:
        raise InputError(f"There are no rows in {batch.source}. Check that it was saved in full.")
    notices += encoder.notices()


def small_batches(
    predictor: Predictor, batch: Table, features: pl.DataFrame, explained: bool
) -> Iterator[tuple[Table, pl.DataFrame]]:
    step = _EXPLAINED_AT_ONCE if explained else _CELLS_AT_ONCE // len(predictor.classes)
    for start in range(0, batch.rows, step):
        is_inside = np.arange(batch.rows) // step == start // step
        yield batch.filter(is_inside), features.slice(start, step)
