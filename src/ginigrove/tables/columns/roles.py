"""Columns with a special role: scores, weights, costs, groups, subgroups and time."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.dates import are_numbered_days, looks_like_dates, parse_dates
from ginigrove.tables.columns.inference import infer_schema
from ginigrove.tables.columns.numbers import parse_numbers, plain_numbers, refuse_infinity
from ginigrove.tables.columns.parsed import Parsed
from ginigrove.tables.table import Table
from ginigrove.tables.text import SURE_MARKERS, are_markers, as_text

_MOST_SUBGROUPS, _MOST_NUMBERS_AS_LEVELS, _QUANTILE_BANDS = 300, 12, 5
_LEAST_NUMBERED_DAY = 19_000_000
_NO_LOSS = " If a negative amount means no loss, set it to 0 in a copy of the column."
_LARGEST_AMOUNT = 1e100  # Its square, summed over the rows, must stay finite.


def read_scores(table: Table, column: str) -> NDArray[np.float64]:
    """Each row's score, NaN where it has none. Text that is no number is refused."""
    values = _numbers(table.narrowed([column]), column, "Correct it, or name a column of scores.")
    return values.cast(pl.Float64).to_numpy()


def read_amounts(table: Table, column: str, what: str) -> NDArray[np.float64]:
    """Each row's weight or cost, as `what` says. Every row needs one, of 0 or more."""
    remedy = f"Correct it, or name a column of {what}s."
    values = _numbers(table.narrowed([column]), column, remedy).cast(pl.Float64).to_numpy()
    faults = {"no": np.isnan(values), "a negative": values < 0, "a vast": values > _LARGEST_AMOUNT}
    for fault, is_faulty in faults.items():
        if len(rows := np.flatnonzero(is_faulty)):
            raise InputError(
                f"{quote(column)} has {fault} {what} in {counted(len(rows), 'row')}, from "
                f"{table.place(rows[0])}. Give every row a {what} of 0 or more."
                + _NO_LOSS
                * (what == "cost" and fault == "a negative")
            )
    return values


def read_subgroups(table: Table, column: str) -> tuple[list[str], NDArray[np.intp]]:
    """The levels in order, and each row's: months of dates, bands of numbers, or the values."""
    if not group_names(table, column).count():
        raise InputError(f"{quote(column)} has no values. Give --by another column.")
    table = replace(table, options=replace(table.options, keep=(column,)))
    typed = infer_schema(table, set(table.frame.columns) - {column})
    values, kind = typed.features.to_series(), typed.schema.used[0].kind
    if kind == "date":  # Its first feature is the days since 1970.
        values = values.floor().cast(pl.Int32).cast(pl.Date).dt.strftime("%Y-%m")
    distinct = values.drop_nulls().unique().sort()
    labels, codes = list(map(value_text, distinct)), values.rank("dense").cast(pl.Int64) - 1
    if kind == "number" and len(labels) > _MOST_NUMBERS_AS_LEVELS and not _are_months(distinct):
        ranks = codes.drop_nulls().to_numpy()
        shares = np.arange(1, _QUANTILE_BANDS + 1) / _QUANTILE_BANDS
        tops = np.unique(np.quantile(ranks, shares, method="inverted_cdf"))
        ends = zip([0, *(tops[:-1] + 1)], tops, strict=True)
        labels = [" to ".join(dict.fromkeys([labels[low], labels[high]])) for low, high in ends]
        codes = pl.Series(tops.searchsorted(np.arange(len(distinct)))).gather(codes)
    if len(labels) > _MOST_SUBGROUPS:
        raise InputError(
            f"{quote(column)} has {len(labels):,} {'months' if kind == 'date' else 'levels'}, and "
            f"the limit for --by is {_MOST_SUBGROUPS}. Give a coarser column."
        )
    has_unread = any(notice.code == "unparsed_value" for notice in typed.notices)
    last = ["(missing or unreadable)" if has_unread else "(missing)"] * codes.has_nulls()
    return [*labels, *last], codes.fill_null(len(labels)).to_numpy().astype(np.intp)


def value_text(value: Any) -> str:
    """A level, number or moment, with no needless zeros."""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return f"{value:.12g}" if isinstance(value, float) else str(value)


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


def read_times(table: Table, column: str) -> pl.Series:
    """Each row's time, as a moment or as a number."""
    table = table.narrowed([column])
    cells = table.frame[column]
    remedy = "Correct it, or give --time a column of dates or numbers."
    texts = as_text(cells.drop_nulls().head(1_000))
    if texts.str.contains(r"^\s*\d{4}-\d{2}\s*$").all() and len(texts):
        months = as_text(cells).str.strip_chars().str.replace(r"^(\d{4}-\d{2})$", "$1-01")
        table = replace(table, frame=months.to_frame())
        texts = months.head(1_000)
    are_dates = cells.dtype in (pl.Date, pl.Datetime) or looks_like_dates(texts)
    if not are_dates:
        values = _numbers(table, column, remedy)
        days = 100 * values + 1 if _are_months(values) else values
        if (days > _LEAST_NUMBERED_DAY).all() and are_numbered_days("date", days):
            table, are_dates = replace(table, frame=days.to_frame()), True
    if are_dates or are_numbered_days(column, values):
        parsed = parse_dates(table, column)
        _refuse_unread(table, parsed, "date", remedy)
        values = parsed.values
    if values.has_nulls():
        raise InputError(
            f"{quote(column)} has no time in {counted(values.null_count(), 'row')}, from "
            f"{table.place(values.is_null().arg_true()[0])}. Fill them in or remove them."
        )
    return values


def _are_months(values: pl.Series) -> bool:
    """Whether all the numbers are written as 202403 is."""
    is_month = (values % 100).is_between(1, 12) & (values % 1 == 0)
    return (is_month & values.is_between(190001, 210012)).all()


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
