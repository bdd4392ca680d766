"""Finding a model's columns among a record's keys, which may differ from the next record's."""

import difflib
import operator
import re
from collections.abc import Callable, Mapping, Sized
from dataclasses import replace
from enum import Enum
from functools import lru_cache, partial
from typing import Any

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import quote, quote_some
from ginigrove.tables.io.frames import is_one_record, is_pandas_series, series_of_values
from ginigrove.tables.io.nested import flat_items
from ginigrove.tables.io.records import Record
from ginigrove.tables.names import ColumnFinder, name_key, usable_names
from ginigrove.tables.number_text import decimal_shown_by
from ginigrove.tables.table import Table
from ginigrove.workflow.predict.predictor import Predictor

_TYPO_LIKENESS = 0.8
_ABSENT = object()
_HOLDS_COLUMN = (
    "holds a list of values. Give one value for each key or, for several rows, a list of dicts or "
    "a frame."
)


def as_records(data: Any) -> Any:
    """Turn one record, or MLflow's dict of arrays, into a list of dicts. Leave other data alone."""
    if is_pandas_series(data):
        if not data.index.is_unique:
            raise InputError("The row has a name twice. Give each value a name of its own.")
        data = dict(data.items())
    if not isinstance(data, Mapping):
        return data
    if not is_one_record(data):
        if len(set(map(len, data.values()))) > 1:
            raise InputError("The arrays differ in length. Give each one a value for every row.")
        return [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    if data and all(is_column(v) and not isinstance(v, Mapping) for v in data.values()):
        raise InputError(f"The key {quote(next(iter(data)))} {_HOLDS_COLUMN}")
    return [data]


def complete_record(
    record: Record, predictor: Predictor, place: Callable[[], str], notices: list[Notice]
) -> Record:
    """Return the record under the model's column names, with None for each key that it lacks."""
    if record.keys() >= predictor.needed.keys():
        return record
    if any("." in name for name in predictor.needed):
        record = _with_fields(record, predictor)
        if record.keys() >= predictor.needed.keys():
            return record
    try:
        keys, found = _match(tuple(record), tuple(predictor.needed), predictor.known)
    except InputError as error:
        raise InputError(f"In {place()}: {error}") from None
    told = {(notice.code, notice.column) for notice in notices}
    notices += [notice for notice in found if (notice.code, notice.column) not in told]
    return dict(zip(predictor.needed, map(record.get, keys), strict=True))


def _with_fields(record: Record, predictor: Predictor) -> Record:
    """Flatten the record's nested objects into fields, except any that the model reads whole."""
    flat = dict(flat_items(record))
    nulls = tuple(f"{key}." for key, value in flat.items() if value is None)
    whole = {key: value for key, value in record.items() if _is_whole(key, value, predictor)}
    return {name: None for name in predictor.needed if name.startswith(nulls)} | flat | whole


def _is_whole(key: Any, value: Any, predictor: Predictor) -> bool:
    return not isinstance(value, Mapping) or name_key(str(key)) in map(name_key, predictor.needed)


def with_every_key(table: Table, predictor: Predictor, notices: list[Notice]) -> Table:
    """A table of records, with a column under each name that the model needs."""
    given = table.records or ()
    whole = [
        complete_record(record, predictor, partial(table.place, row), notices)
        for row, record in enumerate(given)
    ]
    _refuse_columns(whole, table, predictor)
    if predictor.needed.keys() <= set(table.frame.columns) and all(map(operator.is_, whole, given)):
        return table
    columns = [series_of_values(name, [each[name] for each in whole]) for name in predictor.needed]
    frame = table.frame.with_columns(columns)
    return replace(table, frame=frame, decimal=table.decimal or decimal_shown_by(frame))


def _refuse_columns(records: list[Record], table: Table, predictor: Predictor) -> None:
    """Refuse a record that has several values where the model takes one: it is a whole table."""
    for column in predictor.schema.used:
        # A list or a dict is read as its JSON, which may be text or a level.
        if column.kind == "text" or any(level.startswith(("[", "{")) for level in column.levels):
            continue
        values = list(map(operator.itemgetter(column.name), records))
        if not any(map(_is_collection, set(map(type, values)))):
            continue
        for row, value in enumerate(values):
            if is_column(value) and len(value) > 1:
                place = table.place(row)
                raise InputError(f"In {place}, the key {quote(column.name)} {_HOLDS_COLUMN}")


@lru_cache(maxsize=256)
def _match(
    keys: tuple[Any, ...], needed: tuple[str, ...], known: frozenset[str]
) -> tuple[list[Any], list[Notice]]:
    """Return the record's key for each needed name, and the warnings. Refuse a mistyped key."""
    by_name = dict(zip(usable_names(map(str, keys))[0], keys, strict=True))
    finder = ColumnFinder([name for name in by_name if name not in known], "the record")
    found = [name if name in by_name else finder.get(name) for name in needed]
    absent = [name for name, match in zip(needed, found, strict=True) if match is None]
    unknown = [name for name in by_name if name not in known and name not in found]
    if len(absent) == len(needed):
        others = f" It has {quote_some(unknown, 10)}." if unknown else ""
        raise InputError(f"The model needs the keys {quote_some(needed, 10)}.{others}")
    notices = list(finder.notices)
    for name in absent:
        if typo := next((key for key in unknown if _is_typo(key, name)), None):
            raise InputError(
                f"The model knows no key {quote(typo)}, and needs {quote(name)}. Rename it or, "
                f"if it is something else, give {quote(name)} as None (null)."
            )
        others = f" The model does not use {quote_some(unknown)}." if unknown else ""
        message = f"A record lacks the key {quote(name)}, which was treated as missing.{others}"
        notices.append(Notice(Code.MISSING_KEY, message, name))
    return [by_name.get(match or "", _ABSENT) for match in found], notices


def is_column(value: Any) -> bool:
    """Whether the value is a list, a dict, an array or the like, rather than one cell."""
    kind: type = type(value)
    return _is_collection(kind) and getattr(value, "shape", None) != ()


@lru_cache(maxsize=256)
def _is_collection(kind: type) -> bool:
    return issubclass(kind, Sized) and not issubclass(kind, str | bytes | bytearray | Enum)


def _is_typo(key: str, name: str) -> bool:
    # pay_1 and pay_2 are alike, and yet two things.
    likeness = difflib.SequenceMatcher(None, name_key(key), name_key(name)).ratio()
    return likeness >= _TYPO_LIKENESS and re.findall(r"\d+", key) == re.findall(r"\d+", name)
