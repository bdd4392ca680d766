"""Dates as people write them, and the numeric parts that a forest can use.

Polars reads ISO dates, and turns a year, month and day into a date. Finding those fields stays
here: Polars infers one format from the first cell, takes 01/02/2024 as day first without asking,
and finds none for `31 Jan 2024` or `1/31/24 6:30 PM`. Its formats refuse `Sept` and `24:00`.
"""

import re
from collections.abc import Callable

import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.tables.columns.parsed import Parsed, Spellings
from ginigrove.tables.columns.schema import DatePart, Schema
from ginigrove.tables.names import name_key
from ginigrove.tables.table import Table
from ginigrove.tables.text import as_text

_MOMENT = pl.Datetime("us")
_MICROSECONDS_A_DAY = 86_400_000_000
_SERIAL_OF_1970 = 25_569
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|datum|dob)(?![a-z]))|[a-z]Date|날짜|일자")

_PARTS: dict[DatePart, Callable[[pl.Series], pl.Series]] = {
    "date": lambda moments: moments.dt.epoch("us") / _MICROSECONDS_A_DAY,
    "month": lambda moments: moments.dt.month(),
    "day": lambda moments: moments.dt.day(),
    "weekday": lambda moments: moments.dt.weekday(),
    "hour": lambda moments: moments.dt.hour(),
}

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, None)
}
_TIME = (
    r"(?:(?:t|,? +)(?<hour>\d{1,2}):(?<minute>\d{2})(?::(?<second>\d{2}(?:\.\d+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt|(?<sign>[-+])(?<ahead>\d{2}):?(?<ahead_minutes>\d{2})?)?)?"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/. 년]) ?"
    r"(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 월] ?(?<c>\d{1,4})[.일]?" + _TIME + "$"
)
_FIELDS = {"dmy": "cba", "mdy": "cab", "ymd": "abc"}  # Where the year, month and day are.


def looks_like_dates(cells: pl.Series) -> bool:
    """Whether nearly all of these text cells are dates in one order or another."""
    texts = Spellings(cells).cleaned.drop_nulls()
    fields = _fields(texts)
    if fields["a"].count() * 2 <= len(texts):
        return False
    read = pl.select(pl.coalesce(_moments(fields, order, False) for order in _FIELDS)).to_series()
    return read.null_count() <= max(len(texts) // 10, len(texts) > 3)


def are_numbered_days(name: str, values: pl.Series) -> bool:
    """Whether a column named as a date holds only serials, such as 45322, or only 20240131."""
    if not _DATE_NAME.search(name) or "todate" in name_key(name):
        return False
    distinct = values.drop_nulls().unique()
    is_recent = distinct.is_between(10_000, 60_000) | distinct.is_between(19_000_000, 21_000_000)
    return is_recent.all() and not _numbered_days(as_text(distinct)).has_nulls()


def parse_dates(table: Table, name: str, usual: str | None = None) -> Parsed:
    """A column as moments in UTC. `usual` is the order to assume where the cells do not tell."""
    cells = table.frame[name]
    if cells.dtype in (pl.Date, pl.Datetime):
        return Parsed(cells.dt.epoch("us").cast(_MOMENT))
    if (moments := _iso_moments(cells)) is not None:
        return Parsed(moments)
    spellings = Spellings(cells)
    fields = _fields(spellings.cleaned)
    given = table.options.date_order
    readings = {order: _moments(fields, order, bool(given)) for order in _FIELDS}
    most = max(reading.count() for reading in readings.values())
    fitting = [given] if given else [o for o in readings if readings[o].count() == most]
    order = usual if usual in fitting else fitting[0]
    chosen, doubt = readings[order], None
    for other in () if given else readings:
        if (contrary := chosen.is_null() & readings[other].is_not_null()).any() and other != "ymd":
            raise InputError(
                f"{spellings.locate(contrary, table)} has its day and month the other way "
                "round from other dates there. Correct them, or give --date-order dmy or mdy."
            )
        if other in fitting and (differs := chosen != readings[other]).any():
            doubt = f"The date {spellings.locate(differs, table)} can be read two ways."
    mattered = any(not chosen.equals(reading) for reading in readings.values())
    parsed = spellings.parsed(chosen.fill_null(_numbered_days(spellings.cleaned)))
    return parsed._replace(convention=order if mattered else None, doubt=doubt)


def useful_parts(moments: pl.Series) -> tuple[DatePart, ...]:
    has_times = (moments.dt.epoch("us") % _MICROSECONDS_A_DAY != 0).any()
    return tuple(part for part in _PARTS if has_times or part != "hour")


def feature_frame(schema: Schema, typed: list[pl.Series]) -> pl.DataFrame:
    """The features, given one typed series for each used column: a date becomes its parts."""
    features = []
    for column, values in zip(schema.used, typed, strict=True):
        features += [_PARTS[part](values).cast(pl.Float64) for part in column.parts] or [values]
    return pl.DataFrame(dict(zip(schema.origins, features, strict=True)))


def _iso_moments(cells: pl.Series) -> pl.Series | None:
    """The quick way, for a column written wholly in one of the commonest forms."""
    first = cells.head(100).drop_nulls()
    if cells.dtype != pl.String or first.is_empty() or first[0][4:5] != "-":
        return None
    form = "%Y-%m-%d" + {"T": "T%T%.f", " ": " %T%.f"}.get(first[0][10:11], "")
    moments = cells.str.to_datetime(form, time_unit="us", strict=False)
    complete = moments.null_count() == cells.null_count() and (cells.str.slice(4, 1) == "-").all()
    return moments if complete else None


def _fields(texts: pl.Series) -> pl.DataFrame:
    return texts.str.to_lowercase().str.extract_groups(_DATE).struct.unnest()


def _moments(fields: pl.DataFrame, order: str, insist: bool) -> pl.Series:
    """The moments under one order. A text that shows its own order keeps it."""
    a, b, c, mark = (pl.col(name) for name in ("a", "b", "c", "mark"))
    long_year = c.str.len_chars() == 4
    own = (
        pl.when(a.str.contains(r"^\d{4}$") | (mark == "년"))
        .then(pl.lit("ymd"))
        .when(a.str.contains("^[a-z]"))
        .then(pl.lit("mdy"))
        .when((b.str.contains("^[a-z]") | ((mark == ".") & long_year)) & (not insist))
        .then(pl.lit("dmy"))
        .when(b.str.contains("^[a-z]") & (order == "mdy"))
        .then(pl.lit("dmy"))
        .otherwise(pl.lit(order))
    )
    year, month, day = (
        pl.coalesce(pl.when(own == name).then(pl.col(at[index])) for name, at in _FIELDS.items())
        for index in range(3)
    )
    century = pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))
    full_year = pl.when(year.str.len_chars() == 2).then(century + year).otherwise(year)
    plausible = (full_year.str.len_chars() == 4) & (day.str.len_chars() <= 2)
    if not insist:
        # 1.2.10 is a version number, and nobody puts a short year first with slashes unasked.
        padded = (a.str.len_chars() > 1) & (b.str.len_chars() > 1)
        short = year.str.len_chars() == 2
        plausible &= ~(short & (((mark == ".") & ~padded) | ((mark == "/") & (own == "ymd"))))
    written = pl.concat_str(full_year, month.replace(_MONTH_NUMBERS), day, separator="-")
    midnight = pl.when(plausible).then(written).str.to_date("%Y-%m-%d", strict=False).cast(_MOMENT)
    return fields.select((midnight + _time_of_day()).alias("moment")).to_series()


def _time_of_day() -> pl.Expr:
    hour, minute, second, ahead, ahead_minutes = (
        pl.col(name).cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "ahead", "ahead_minutes")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    offset = (ahead * 60 + ahead_minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = (hour * 60 + minute - offset) * 60 + second
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def _numbered_days(texts: pl.Series) -> pl.Series:
    """Dates written as 20240131, or left as a spreadsheet's serial numbers (1927 to 2173)."""
    serials = texts.str.extract(r"^(\d{5}(?:\.\d+)?)$").cast(pl.Float64, strict=False)
    seconds = ((serials - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
    compact = texts.str.extract(r"^(\d{8})$").str.to_date("%Y%m%d", strict=False).cast(_MOMENT)
    return compact.fill_null((seconds * 1_000_000).cast(_MOMENT))
