"""Columns with a special role: scores, groups and time."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.dates import looks_like_dates, parse_dates
from ginigrove.tables.columns.numbers import parse_numbers, plain_numbers, refuse_infinity
from ginigrove.tables.columns.parsed import Parsed
from ginigrove.tables.table import Table
from ginigrove.tables.text import SURE_MARKERS, are_markers, as_text


def read_scores(table: Table, column: str) -> NDArray[np.float64]:
    """Each row's score, NaN where it has none. Text that is no number is refused."""
    values = _numbers(table.narrowed([column]), column, "Correct it, or name a column of scores.")
    return values.cast(pl.Float64).to_numpy()


def group_names(table: Table, column: str) -> pl.Series:
    """Each row's group as trimmed text, or null where it has none."""
    texts = as_text(table.narrowed([column]).frame[column]).str.strip_chars()
    return texts.set(are_markers(texts, SURE_MARKERS), None)


def read_groups(table: Table, column: str) -> NDArray[np.int64]:
    """Group ids from 0, in order of first appearance. A row without a value is its own group."""
    texts = group_names(table, column)
    if not texts.count():
        raise InputError(f"{quote(column)} has no values. Give --group another column.")
    distinct = texts.drop_nulls().unique(maintain_order=True)
    known = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
    groups = known.fill_null(-1).to_numpy(writable=True)
    groups[groups < 0] = len(distinct) + np.arange(texts.null_count())
    return groups


def read_times(table: Table, column: str) -> NDArray[Any]:
    """A key that sorts the rows by time: int64 microseconds for dates, else the numbers."""
    table = table.narrowed([column])
    cells = table.frame[column]
    remedy = "Correct it, or give --time a column of dates or numbers."
    texts = as_text(cells.drop_nulls().head(1_000))
    if texts.str.contains(r"^\s*\d{4}-\d{2}\s*$").all() and len(texts):
        months = as_text(cells).str.strip_chars().str.replace(r"^(\d{4}-\d{2})$", "$1-01")
        table = replace(table, frame=months.to_frame())
        texts = months.head(1_000)
    if cells.dtype in (pl.Date, pl.Datetime) or looks_like_dates(texts):
        parsed = parse_dates(table, column)
        _refuse_unread(table, parsed, "date", remedy)
        values = parsed.values.dt.epoch("us")
    else:
        values = _numbers(table, column, remedy)
    if values.has_nulls():
        raise InputError(
            f"{quote(column)} has no time in {counted(values.null_count(), 'row')}, from "
            f"{table.place(values.is_null().arg_true()[0])}. Fill them in or remove them."
        )
    return values.to_numpy()


def _numbers(table: Table, column: str, remedy: str) -> pl.Series:
    if plain := plain_numbers(table):
        return plain[column].values
    parsed = parse_numbers(table, column)
    _refuse_unread(table, parsed, "number", remedy)
    refuse_infinity(table, parsed.values)
    return parsed.values


def _refuse_unread(table: Table, parsed: Parsed, kind: str, remedy: str) -> None:
    if len(parsed.unread):
        name, text = parsed.values.name, parsed.unread[0]
        row = (as_text(table.frame[name]) == text).arg_true()[0]
        raise InputError(
            f"{quote(text)} in {quote(name)} on {table.place(row)} is not a {kind}. {remedy}"
        )
    parsed.refuse_doubt(kind)
