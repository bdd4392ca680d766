"""Finding a model's columns among a record's keys, which may differ from the next record's."""

import difflib
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import quote, quote_some
from ginigrove.tables.io.frames import series_of_values
from ginigrove.tables.io.records import Record
from ginigrove.tables.names import ColumnFinder, name_key, usable_names
from ginigrove.tables.number_text import decimal_shown_by
from ginigrove.tables.table import Table
from ginigrove.workflow.predict.predictor import Predictor

_TYPO_LIKENESS = 0.8
_ABSENT = object()


def as_records(data: Any) -> Any:
    """A dict as a list of one record. Anything else is unchanged."""
    if not isinstance(data, Mapping):
        return data
    if data and all(map(is_column, data.values())):
        raise InputError(
            f"The key {quote(next(iter(data)))} holds a list of values. Give one value for each "
            "key or, for several rows, a list of dicts or a frame."
        )
    return [data]


def complete_record(
    record: Record, predictor: Predictor, place: Callable[[], str], notices: list[Notice]
) -> Record:
    """The record under the model's own names, with None for the keys that it lacks."""
    if record.keys() >= predictor.needed.keys():
        return record
    try:
        keys, found = _match(tuple(record), tuple(predictor.needed), predictor.known)
    except InputError as error:
        raise InputError(f"In {place()}: {error}") from None
    told = {(notice.code, notice.column) for notice in notices}
    notices += [notice for notice in found if (notice.code, notice.column) not in told]
    return dict(zip(predictor.needed, map(record.get, keys), strict=True))


def with_every_key(table: Table, predictor: Predictor, notices: list[Notice]) -> Table:
    """A table of records, with a column under each name that the model needs."""
    given = table.records or ()
    whole = [
        complete_record(record, predictor, partial(table.place, row), notices)
        for row, record in enumerate(given)
    ]
    if table.frame.width and all(map(operator.is_, whole, given)):
        return table
    columns = [series_of_values(name, [each[name] for each in whole]) for name in predictor.needed]
    frame = table.frame.with_columns(columns)
    return replace(table, frame=frame, decimal=table.decimal or decimal_shown_by(frame))


@lru_cache(maxsize=256)
def _match(
    keys: tuple[Any, ...], needed: tuple[str, ...], known: frozenset[str]
) -> tuple[list[Any], list[Notice]]:
    """The key for each needed name, and the warnings. A key that seems mistyped is refused."""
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
        notices.append(Notice("missing_key", message, name))
    return [by_name.get(match or "", _ABSENT) for match in found], notices


def is_column(value: Any) -> bool:
    return isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))


def _is_typo(key: str, name: str) -> bool:
    # pay_1 and pay_2 are alike, and yet two things.
    likeness = difflib.SequenceMatcher(None, name_key(key), name_key(name)).ratio()
    return likeness >= _TYPO_LIKENESS and re.findall(r"\d+", key) == re.findall(r"\d+", name)
