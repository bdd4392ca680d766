"""Durations as pandas, Polars, Python and people write them. Polars has no parser for any."""

import re

import polars as pl

# Each unit's spellings, and its length in microseconds.
_UNITS = {
    "(?i:weeks?)": 604_800e6,
    "d|(?i:days?)": 86_400e6,
    "h|(?i:hrs?|hours?)": 3_600e6,
    "m|(?i:mins?|minutes?)": 60e6,
    "s|(?i:secs?|seconds?)": 1e6,
    "ms": 1e3,
    "us|\N{GREEK SMALL LETTER MU}s": 1,
    "ns": 1e-3,
}
_QUANTITIES = "".join(rf"(?:(-?[0-9]+(?:\.[0-9]+)?) ?(?:{unit})[t, ]*)?" for unit in _UNITS)
_CLOCK = r"(?:\+?([0-9]{1,3}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?)?"
_ISO = "^-?P(?:-?[0-9]+D)?(?:T.+)?$"  # Before the T, an M would be months.


def microseconds_in(unit: str) -> float | None:
    """The length of a unit such as `days`, or None if it is no unit of time."""
    return next((size for names, size in _UNITS.items() if re.fullmatch(names, unit)), None)


def parse_seconds(texts: pl.Series) -> pl.Series:
    """The seconds in `2 days 01:02:03`, `2d 1h 2m`, `P2DT1H` or `8:30`; null for other texts."""
    texts = texts.str.to_lowercase().zip_with(texts.str.contains(_ISO), texts)
    fields = texts.str.extract_groups(f"^(?:(-)?pt?)?{_QUANTITIES}{_CLOCK}$").struct.unnest()
    minus, *numbers = (pl.col(name) for name in fields.columns)
    *counts, hours, minutes, seconds = (number.cast(pl.Float64) for number in numbers)
    clock = hours * 3600 + minutes * 60 + seconds.fill_null(0)
    sizes = zip([*counts, clock], [*_UNITS.values(), 1e6], strict=True)
    # By way of whole microseconds, as a frame's durations go, so that both give the same float.
    total = pl.sum_horizontal((count * size).round(3) for count, size in sizes).truncate() / 1e6
    total = pl.when(pl.coalesce(counts).is_null()).then(clock).otherwise(total)
    return fields.select(pl.when(minus.is_null()).then(total).otherwise(-total)).to_series()


def are_durations(texts: pl.Series) -> bool:
    """Whether most texts are durations with units, rather than decades (30s) or terms (7d, 3m)."""
    with_unit = texts.filter(texts.str.contains("[0-9] ?[a-zDHMS\N{GREEK SMALL LETTER MU}]"))
    if 2 * len(with_unit) <= len(texts) or with_unit.str.contains("^[0-9]+(?:[dm]|0s)$").all():
        return False
    return 2 * parse_seconds(with_unit).count() > len(texts)
