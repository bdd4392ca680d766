"""Dates as people write them, and the numeric parts that a forest can use.

Polars reads ISO dates, and turns a year, month and day into a date. Finding those fields stays
here: Polars infers one format from the first cell, takes 01/02/2024 as day first without asking,
and finds none for `31 Jan 2024` or `1/31/24 6:30 PM`. Its formats refuse `Sept` and `24:00`.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote
from ginigrove.tables.columns.centuries import full_years, year_range
from ginigrove.tables.columns.date_spellings import in_usual_spelling
from ginigrove.tables.columns.numbered_dates import midnights, numbered_days, numbered_times
from ginigrove.tables.columns.parsed import REMEDIES, Parsed, Spellings
from ginigrove.tables.columns.schema import Column, DatePart, Schema
from ginigrove.tables.table import Table
from ginigrove.tables.text import as_moments

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS_OF_ANY_CLOCK = (-62_000_000_000, 253_000_000_000)  # Python has the years 1 to 9999.
_MICROSECONDS_A_DAY = 86_400_000_000
_SHORT = 10_000
_ANY_YEARS = (1970, 2070)

_PARTS: dict[DatePart, Callable[[pl.Series], pl.Series]] = {
    "date": lambda moments: moments.dt.epoch("us") / _MICROSECONDS_A_DAY,
    "month": lambda moments: moments.dt.month(),
    "day": lambda moments: moments.dt.day(),
    "weekday": lambda moments: moments.dt.weekday(),
    "hour": lambda moments: moments.dt.hour(),
}

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4], str(number), f"{number:02}")
}
_TIME = (
    r"(?:(?:t|,? +)(?<hour>\d{1,2}):(?<minute>\d\d?)(?::(?<second>\d\d?(?:\.\d+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt|(?<sign>[-+])(?<ahead>\d{2}):?(?<ahead_minutes>\d{2})?)?)?"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/. 년]) ?"
    r"(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 월] ?(?<c>\d{1,4})[.일]?" + _TIME + "$"
).replace(r"\d", "[0-9]")  # Unicode's digits would take long to compile.
# Where the year, month and day are.
_FIELDS = {"dmy": tuple("cba"), "mdy": tuple("cab"), "ymd": tuple("abc")}


def looks_like_dates(cells: pl.Series, date_order: str | None = None) -> bool:
    """Whether nearly all of these text cells are dates in one order or another."""
    texts = Spellings(cells).cleaned.drop_nulls()
    fields = _fields(texts, bool(date_order))
    if fields["a"].count() * 2 <= len(texts):
        return False
    read = _readings(fields, None).select(pl.coalesce(pl.all())).to_series()
    return read.null_count() <= max(len(texts) // 10, len(texts) > 3)


def parse_dates(
    table: Table, name: str, trained: Column | None = None, *, local: bool = False
) -> Parsed:
    """Parse a column as moments in UTC or, with `local`, as the clocks showed them in their zones.

    `trained` gives the century, and the order of day and month if no cell does.
    """
    parsed = _parse(table, name, trained, local)
    return parsed._replace(values=_on_own_clock(parsed.values, table)) if local else parsed


def _parse(table: Table, name: str, trained: Column | None, local: bool) -> Parsed:
    cells = table.frame[name]
    if cells.dtype in (pl.Date, pl.Datetime):
        return Parsed(as_moments(cells))
    if (moments := _iso_moments(cells)) is not None:
        return Parsed(moments)
    spellings = Spellings(cells)
    if trained and not trained.revision:
        fields = _usual_fields(spellings.cleaned)
    else:
        fields = _fields(spellings.cleaned, bool(trained or table.options.date_order))
    readings = _readings(fields, table.options.date_order)
    usual = trained.convention if trained else None
    order, doubt, warning = _choose_order(readings, usual, spellings, table)
    days = readings[order]
    years = days // 10_000
    distinct = set(years.drop_nulls().unique())
    short = {year - _SHORT for year in distinct if year >= _SHORT}
    full, guessed = full_years(name, short, {year for year in distinct if year < _SHORT}, trained)
    if guessed:
        where = spellings.locate(years == _SHORT + guessed[0] % 100, table)
        warning = (
            f"The century of {where} is a guess: it was read as {guessed[0]}. "
            "If that is wrong, write the years with four digits."
        )
    written = years.replace({_SHORT + year: full[year] for year in short}) * 10_000 + days % 10_000
    moments = midnights(written.cast(pl.String).str.zfill(8)) + _time_of_day(fields, local)
    moments = moments.fill_null(numbered_days(spellings.cleaned))
    if trained and trained.revision and moments.has_nulls():
        span, is_typed = trained.years or _ANY_YEARS, cells.dtype.is_numeric()
        moments = moments.fill_null(numbered_times(spellings.cleaned, span, zero_is_date=is_typed))
    parsed = spellings.parsed(moments)
    mattered = table.options.date_order or any(not days.equals(reading) for reading in readings)
    return parsed._replace(convention=order if mattered else None, doubt=doubt, warning=warning)


def date_column(name: str, parsed: Parsed) -> Column:
    has_times = (parsed.values.dt.epoch("us") % _MICROSECONDS_A_DAY != 0).any()
    parts = tuple(part for part in _PARTS if has_times or part != "hour")
    years = year_range(parsed.values.dt.year().drop_nulls().unique())
    return Column(name, "date", parts=parts, convention=parsed.convention, years=years)


def feature_frame(schema: Schema, typed: list[pl.Series]) -> pl.DataFrame:
    """The features, given one typed series for each used column: a date becomes its parts."""
    features = []
    for column, values in zip(schema.used, typed, strict=True):
        features += [_PARTS[part](values).cast(pl.Float64) for part in column.parts] or [values]
    return pl.DataFrame(dict(zip(schema.origins, features, strict=True)))


def _iso_moments(cells: pl.Series) -> pl.Series | None:
    """Parse a column quickly if it is written wholly in one of the commonest ISO forms."""
    first = cells.head(100).drop_nulls()
    # Polars' %Y also takes one digit or two, which would put 10-8-24 in the year 10.
    if cells.dtype != pl.String or first.is_empty() or not cells.str.contains("^[0-9]{4}-").all():
        return None
    form = "%Y-%m-%d" + {"T": "T%T%.f", " ": " %T%.f"}.get(first[0][10:11], "")
    moments = cells.str.to_datetime(form, time_unit="us", strict=False)
    return moments if moments.null_count() == cells.null_count() else None


def _usual_fields(texts: pl.Series) -> pl.DataFrame:
    texts = texts.str.to_lowercase().replace({"infinity": "9999-12-31", "-infinity": "0001-01-01"})
    return texts.str.extract_groups(_DATE).struct.unnest()


def _fields(texts: pl.Series, short_months: bool) -> pl.DataFrame:
    """Split each text into the fields of a date, in any known spelling."""
    fields = _usual_fields(texts)
    rest = (fields["a"].is_null() & texts.str.contains("[^0-9.,]")).arg_true()
    if rest.is_empty():
        return fields
    respelled = in_usual_spelling(texts.gather(rest).str.to_lowercase(), short_months)
    return _usual_fields(texts.clone().scatter(rest, respelled))


def _readings(fields: pl.DataFrame, given: str | None) -> pl.DataFrame:
    """Read the dates in each order of day, month and year, as numbers like 20240131 or else null.

    A text that shows its own order keeps it. A two-digit year has `_SHORT` added.
    """
    a, b, mark = pl.col("a"), pl.col("b"), pl.col("mark")
    length = {name: pl.col(name).str.len_bytes() for name in "abc"}
    number = {name: pl.col(name).cast(pl.Int64, strict=False) for name in "abc"}
    dates = {}
    for order, (year, month, day) in _FIELDS.items():
        months = pl.col(month).replace_strict(_MONTH_NUMBERS, default=None)
        is_short = length[year] == 2
        fits = (is_short | (length[year] == 4)) & (length[day] <= 2) & number[day].is_between(1, 31)
        if not given:
            # 1.2.10 is a version number, and nobody puts a short year first with slashes unasked.
            fits &= ~(is_short & (mark == ".") & ((length["a"] == 1) | (length["b"] == 1)))
            fits &= ~(is_short & (mark == "/") & (order == "ymd"))
        value = (number[year] + _SHORT * is_short) * 10_000 + months * 100 + number[day]
        dates[order] = pl.when(fits).then(value)
    is_dmy = b.str.contains("^[a-z]") & (given != "ymd")
    is_dmy |= (mark == ".") & (length["c"] == 4) & (not given)
    own = (
        pl.when(a.str.contains("^[0-9]{4}$") | (mark == "년"))
        .then(pl.col("ymd"))
        .when(a.str.contains("^[a-z]"))
        .then(pl.col("mdy"))
        .when(is_dmy)
        .then(pl.col("dmy"))
    )
    return fields.with_columns(**dates).select(own.otherwise(o).alias(o) for o in _FIELDS)


def _choose_order(
    readings: pl.DataFrame, usual: str | None, spellings: Spellings, table: Table
) -> tuple[str, str | None, str | None]:
    """Return the order of day and month that fits the most dates, with any doubt or warning."""
    if table.options.date_order:
        return table.options.date_order, None, None
    order = max(_FIELDS, key=lambda order: (readings[order].count(), order == usual))
    chosen, doubt, warning = readings[order], None, None
    for other in readings:
        if other.name != "ymd" and (contrary := chosen.is_null() & other.is_not_null()).any():
            raise InputError(
                f"{spellings.locate(contrary, table)} has its day and month the other way "
                "round from other dates there. Correct them, or give --date-order dmy or mdy."
            )
        differs, lead = chosen != other, chosen.count() - other.count()
        if not lead and differs.any():
            doubt = f"The date {spellings.locate(differs, table)} can be read two ways."
        elif order != usual and 20 * lead < differs.sum():
            shows = spellings.locate(chosen.is_not_null() & other.is_null(), table)
            warning = (
                f"Few dates but {shows} show the order {quote(order)}, in which all were read. "
                f"If that one is mistyped, give {REMEDIES['date']}."
            )
    return order, doubt, warning


def _time_of_day(fields: pl.DataFrame, local: bool) -> pl.Series:
    hour, minute, second, ahead, ahead_minutes = (
        pl.col(name).cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "ahead", "ahead_minutes")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    offset = (ahead * 60 + ahead_minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    if local:
        offset = pl.lit(0)
    # Nanoseconds are cut off, as Polars does.
    microseconds = (hour * 60 + minute - offset) * 60e6 + (second * 1e6).round(3).floor()
    return fields.select(microseconds.cast(pl.Int64).cast(pl.Duration("us"))).to_series()


def _on_own_clock(moments: pl.Series, table: Table) -> pl.Series:
    """Convert moments from UTC to the local time of their column's zone, if it has one."""
    if zone := table.zones.get(moments.name):
        # Clocks change only on a quarter of an hour.
        seconds = (moments.dt.epoch("s") // 900 * 900).clip(*_SECONDS_OF_ANY_CLOCK)
        starts = seconds.drop_nulls().unique()
        offsets = [(_EPOCH + timedelta(seconds=at)).astimezone(zone).utcoffset() for at in starts]
        return moments + seconds.replace_strict(starts, pl.Series(offsets, dtype=pl.Duration("us")))
    if name := getattr(table.frame[moments.name].dtype, "time_zone", None):
        return moments.dt.convert_time_zone(name).dt.replace_time_zone(None)
    return moments
