"""A table's rows, with the columns that `predict` adds, to a file."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from ginigrove.runtime.errors import Notice
from ginigrove.runtime.files import PathLike
from ginigrove.tables.io.writing import with_added, write_rows
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.explain.reasons import added_columns
from ginigrove.workflow.predict.batches import encoded_batches
from ginigrove.workflow.predict.predictor import Predictor


def write_predictions(
    predictor: Predictor,
    source: Any,
    output: PathLike | None,
    prefix: str,
    reasons: int | None,
    reading: ReadOptions,
) -> tuple[int, list[Notice]]:
    """Stream the rows, with their new columns, to `output`. Returns their count and warnings."""
    notices: list[Notice] = []
    explained, sizes = reasons is not None, []

    def batches() -> Iterator[pl.DataFrame]:
        for batch, features in encoded_batches(predictor, source, reading, notices, explained):
            sizes.append(batch.rows)
            yield with_added(batch, added_columns(predictor, batch, features, reasons, prefix))

    write_rows(batches(), output)
    return sum(sizes), notices
