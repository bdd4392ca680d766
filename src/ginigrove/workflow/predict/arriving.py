"""Turning JSON Lines into batches as they arrive, with the warnings of the whole table."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table
from ginigrove.workflow.predict.batches import Batch, BatchEncoder, table_batch
from ginigrove.workflow.predict.records import MANY_RECORDS, RecordReader


def arriving_batches(
    tables: Iterable[Table], encoder: BatchEncoder
) -> Iterator[tuple[Table, Batch]]:
    """Yield each table with its batch, as soon as it can be decided. `encoder` sees every row.

    Encoding takes milliseconds however few the rows. So a few plain records are answered first,
    and the encoder sees them later, many at a time.
    """
    predictor, answered = encoder.predictor, list[Table]()
    reader, waiting = None, 0
    for table in tables:
        batch = None
        is_arriving = table.format == "JSON Lines" and not table.frame.width
        if is_arriving and table.rows < MANY_RECORDS and vars(table.options) == vars(ReadOptions()):
            reader, found = reader or RecordReader(predictor), list(encoder.notices)
            batch = reader.read(table.records or (), found, table.place)
            encoder.notices += _about_keys(found[len(encoder.notices) :])
        if batch:
            yield table, batch
            answered.append(table)
            waiting += table.rows
        if not batch or waiting >= 5 * MANY_RECORDS:
            _catch_up(encoder, answered)
            waiting = 0
        if not batch:
            for part, features in encoder.encode(table):
                yield part, table_batch(predictor, part, features)
    _catch_up(encoder, answered)
    encoder.finish()


def _about_keys(notices: list[Notice]) -> list[Notice]:
    return [notice for notice in notices if notice.code in (Code.MISSING_KEY, Code.MATCHED_COLUMN)]


def _catch_up(encoder: BatchEncoder, answered: list[Table]) -> None:
    if answered:
        records = [record for table in answered for record in table.records or ()]
        places = np.concatenate([table.positions for table in answered])
        frame = pl.DataFrame(height=len(records))
        encoder.encode(replace(answered[0], frame=frame, positions=places, records=records))
        answered.clear()
