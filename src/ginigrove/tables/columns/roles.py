"""Columns with a special role: scores, weights, costs, groups, subgroups and time."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.date_spellings import are_quarters
from ginigrove.tables.columns.dates import looks_like_dates, parse_dates
from ginigrove.tables.columns.inference import infer_schema
from ginigrove.tables.columns.numbered_dates import are_compact_days, are_numbered_days
from ginigrove.tables.columns.numbers import parse_numbers, plain_numbers, refuse_infinity
from ginigrove.tables.columns.parsed import Parsed
from ginigrove.tables.table import Table
from ginigrove.tables.text import SURE_MARKERS, are_markers, as_text

_MOST_SUBGROUPS, _MOST_NUMBERS_AS_LEVELS, _QUANTILE_BANDS = 300, 12, 5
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
            advice = _NO_LOSS if what == "cost" and fault == "a negative" else ""
            raise InputError(
                f"{quote(column)} has {fault} {what} in {counted(len(rows), 'row')}, from "
                f"{table.place(rows[0])}. Give every row a {what} of 0 or more.{advice}"
            )
    return values


def read_subgroups(table: Table, column: str) -> tuple[list[str], NDArray[np.intp]]:
    """Return a --by column's levels in order, and each row's index into them.

    The levels are months of dates, bands of numbers, or else the values themselves.
    """
    if not group_names(table, column).count():
        raise InputError(f"{quote(column)} has no values. Give --by another column.")
    finder = table.finder()
    # The table may have been cut down to its --by columns, so options about others are dropped.
    declared = {
        kind: tuple(name for name in getattr(table.options, kind) if finder.get(name) == column)
        for kind in ("category", "number", "text")
    }
    options = replace(table.options, keep=(column,), **declared)  # type: ignore[arg-type]
    table, is_declared = replace(table, options=options, parents={}), bool(options.number)
    typed = infer_schema(table, set(table.frame.columns) - {column})
    values, kind = typed.features.to_series(), typed.schema.used[0].kind
    if kind == "date" or (kind == "number" and not is_declared and are_compact_days(values)):
        values, kind = _calendar_periods(table.narrowed([column]), column), "date"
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
    has_unread = any(notice.code == Code.UNPARSED_VALUE for notice in typed.notices)
    if codes.has_nulls():
        codes = codes.fill_null(len(labels))
        labels.append("(missing or unreadable)" if has_unread else "(missing)")
    return labels, codes.to_numpy().astype(np.intp)


def _calendar_periods(table: Table, column: str) -> pl.Series:
    """Each date's month in its own zone, or its quarter if the column is written in quarters."""
    moments = parse_dates(table, column, local=True).values
    if are_quarters(as_text(table.frame[column].drop_nulls().head(1_000))):
        return moments.dt.strftime("%YQ") + moments.dt.quarter().cast(pl.String)
    return moments.dt.strftime("%Y-%m")


def value_text(value: Any) -> str:
    """Write a level, a number or a moment as text, with no needless zeros."""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def group_names(table: Table, column: str) -> pl.Series:
    """Each row's group as trimmed text, or null where it has none."""
    texts = as_text(table.narrowed([column]).frame[column]).str.strip_chars()
    return texts.set(are_markers(texts, SURE_MARKERS), None)


def read_groups(table: Table, column: str) -> NDArray[np.int64]:
    """Number the groups from 0, as they first appear. A row without a value is its own group."""
    texts = group_names(table, column)
    if not texts.count():
        raise InputError(f"{quote(column)} has no values. Give --group another column.")
    distinct = texts.drop_nulls().unique(maintain_order=True)
    known = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
    groups = known.fill_null(-1).to_numpy(writable=True)
    groups[groups < 0] = len(distinct) + np.arange(texts.null_count())
    return groups


def read_times(table: Table, column: str, *, local: bool = False) -> pl.Series:
    """Each row's time, as a number or a moment. A moment is in UTC, or `local` to its own zone."""
    table = table.narrowed([column])
    cells = table.frame[column]
    remedy = "Correct it, or give --time a column of dates or numbers."
    texts = as_text(cells.drop_nulls().head(1_000))
    are_dates = cells.dtype in (pl.Date, pl.Datetime) or looks_like_dates(
        texts, table.options.date_order
    )
    if not are_dates:
        values = _numbers(table, column, remedy)
        days = 100 * values + 1 if _are_months(values) else values
        if are_compact_days(days):
            table, are_dates = replace(table, frame=days.to_frame()), True
    if are_dates or are_numbered_days(column, values):
        parsed = parse_dates(table, column, local=local)
        _refuse_unread(table, parsed, "date", remedy)
        values = parsed.values
    if values.has_nulls():
        raise InputError(
            f"{quote(column)} has no time in {counted(values.null_count(), 'row')}, from "
            f"{table.place(values.is_null().arg_true()[0])}. Fill them in or remove them."
        )
    return values


def read_days(table: Table, column: str) -> NDArray[np.int64]:
    """Return each row's day by its own clock, counted from 1970. Numbers are refused."""
    times = read_times(table, column, local=True)
    if not times.dtype.is_temporal():
        raise InputError(
            f"{quote(column)} holds numbers, and a budget by the day, week or month needs dates. "
            "Give --time a column of dates."
        )
    return times.dt.epoch("d").to_numpy().astype(np.int64)


def _are_months(values: pl.Series) -> bool:
    """Whether all the numbers are written as 202403 is."""
    is_month = (values % 100).is_between(1, 12) & (values % 1 == 0)
    return (is_month & values.is_between(190001, 210012)).all()


def _numbers(table: Table, column: str, remedy: str) -> pl.Series:
    if plain := plain_numbers(table):
        return plain[column].values
    parsed = parse_numbers(table, column)
    # A limit such as <5 can rank a row, but is no score, weight, cost or time.
    parsed = parsed._replace(unread=pl.concat([parsed.unread, parsed.limits]))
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
