"""The fields of nested objects as columns, with names such as `customer.months`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import polars as pl

from ginigrove.tables.io.arrow_types import with_plain_types
from ginigrove.tables.io.frames import series_of_values
from ginigrove.tables.limits import check_width
from ginigrove.tables.names import usable_name
from ginigrove.tables.table import Table
from ginigrove.tables.text import struct_fields

# An object with more keys than this is a lookup by id or by word, and not a set of columns.
_MOST_KEYS = 1_000
_DEEPEST = 10
_CELLS_JUDGED = 100


def with_fields(table: Table, objects: Mapping[str, Sequence[Any]]) -> Table:
    """The table with a further column for each field of its structs and of `objects`.

    `objects` has the Python values of those columns that may hold dicts. The nested columns stay,
    for the output of `predict` and for models that read their JSON text.
    """
    frame, taken = table.frame, set(table.frame.columns)
    columns, parents = [], {}
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if isinstance(dtype, pl.Struct):
            fields = _struct_fields(frame[name], _DEEPEST)
        elif name in objects and dtype == pl.String:
            fields = _object_fields(name, objects[name], _DEEPEST)
        else:
            continue
        for cells in fields:
            if cells.name not in taken:
                taken.add(cells.name)
                columns.append(cells)
                parents[cells.name] = name
        check_width(len(taken), table.source)
    if not columns:
        return table
    return replace(
        table, frame=frame.hstack(with_plain_types(pl.DataFrame(columns))), parents=parents
    )


def flat_items(record: Mapping[Any, Any], depth: int = _DEEPEST) -> Iterator[tuple[Any, Any]]:
    """The record's items, with the fields of each nested object in its place."""
    for key, value in record.items():
        if isinstance(value, Mapping) and depth:
            for field, inner in flat_items(value, depth - 1):
                yield _field_name(key, field), inner
        else:
            yield key, value


def _field_name(parent: Any, key: Any) -> str:
    return usable_name(f"{parent}.{key}")


def _struct_fields(cells: pl.Series, depth: int) -> list[pl.Series]:
    fields = []
    for key, values in struct_fields(cells).items():
        field = values.alias(_field_name(cells.name, key))
        is_nested = isinstance(field.dtype, pl.Struct) and depth > 1
        fields += _struct_fields(field, depth - 1) if is_nested else [field]
    return fields


def _object_fields(name: str, values: Sequence[Any], depth: int) -> list[pl.Series]:
    """Return a column for each field of the values, if most of the values are objects."""
    present = (value for value in values if not isinstance(value, float | None))
    first = list(islice(present, _CELLS_JUDGED))
    if not depth or 2 * sum(isinstance(value, Mapping) for value in first) <= len(first):
        return []
    objects = [value if isinstance(value, Mapping) else {} for value in values]
    keys = dict.fromkeys(chain.from_iterable(objects))
    if len(keys) > _MOST_KEYS:
        return []
    fields = []
    for key in keys:
        field, inner = _field_name(name, key), [each.get(key) for each in objects]
        fields += _object_fields(field, inner, depth - 1) or [series_of_values(field, inner)]
    return fields
