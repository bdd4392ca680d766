"""The steps of `train` and `predict`, as far as tables go."""

from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ginigrove.runtime.errors import Notice
from ginigrove.tables.checks.guards import data_notices
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.inference import TypedTable, infer_schema
from ginigrove.tables.columns.labels import Labels, read_target
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.io.reading import read_batches, read_table
from ginigrove.tables.options import ReadOptions


class Trained(NamedTuple):
    schema: Schema
    features: pl.DataFrame
    labels: Labels
    notices: list[Notice]


def train(source: Any, target: str = "y", **options: Any) -> Trained:
    table = read_table(source, ReadOptions(**options), [target])
    column = table.finder().find(target, "--target")
    table, labels = read_target(table, column)
    typed = infer_schema(table, [column])
    notices = [*table.notices, *labels.notices, *typed.notices, *data_notices(table, typed, labels)]
    return Trained(typed.schema, typed.features, labels, notices)


def apply(
    schema: Schema, source: Any, batch_bytes: int = 256, **options: Any
) -> tuple[pl.DataFrame, list[Notice]]:
    encoder = Encoder(schema)
    batches = read_batches(
        source, schema.reading(ReadOptions(**options)), schema.required, batch_bytes
    )
    return pl.concat([encoder.encode(batch) for batch in batches]), encoder.notices()


def typed_column(cells: list[Any], name: str = "x", **options: Any) -> TypedTable:
    frame = pl.DataFrame({name: cells, "other": [0.5] * len(cells)})
    return infer_schema(read_table(frame, ReadOptions(**options)))


def save(folder: Path, text: str, name: str = "table.csv", encoding: str = "utf-8") -> Path:
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path


def codes(notices: Any) -> list[tuple[str, str | None]]:
    return [(notice.code, notice.column) for notice in notices]
