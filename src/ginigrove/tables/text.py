"""Cells of any type as text, and the texts that mean "missing"."""

import json
import string

import polars as pl

from ginigrove.runtime.spelling import tidy

# These never name a real thing.
SURE_MARKERS = frozenset(
    {"", "?", "n/a", "nan", "null", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#ref!"}
    | {"#name?", "#num!", "#null!", "#spill!", "#calc!"}
)
# These are missing among numbers or dates, but among text they may be Namibia or a grade.
MARKERS = SURE_MARKERS | {"na", "n.a.", "none", "nat", "nil", "missing", ".", "..", "-", "--"}
MARKERS |= {"\N{EN DASH}", "\N{EM DASH}"}
MARKERS |= {f".{letter}" for letter in string.ascii_lowercase + "_"}  # The codes of Stata and SAS.
_DAYS_OF_THE_CALENDAR = (-719_162, 2_932_896)  # 0001-01-01 and 9999-12-31, from 1970.
UNITS_PER_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def is_marker(text: str, markers: frozenset[str] = MARKERS) -> bool:
    return tidy(text).lower() in markers


def are_markers(texts: pl.Series, markers: frozenset[str] = MARKERS) -> pl.Series:
    return texts.str.strip_chars().str.to_lowercase().is_in(list(markers))


def is_opaque(dtype: pl.DataType) -> bool:
    """Whether cells of this type are lists, records or bytes, rather than single values."""
    return dtype.is_nested() or dtype in (pl.Binary, pl.Object)


def as_moments(cells: pl.Series) -> pl.Series:
    """Dates or times as microseconds in UTC. Those beyond the years 1 to 9999 stop there."""
    # Polars panics on a date far beyond them, which is how databases store infinity.
    days = pl.lit(cells).dt.epoch("s") // 86_400
    within = days.is_between(*_DAYS_OF_THE_CALENDAR)
    edge = days.clip(*_DAYS_OF_THE_CALENDAR) * 86_400_000_000
    moments = pl.when(within).then(cells).dt.epoch("us").fill_null(edge)
    return pl.select(moments.cast(pl.Datetime("us")).alias(cells.name)).to_series()


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as the text that a CSV of it would hold, with 7.0 as 7."""
    if cells.dtype == pl.String:
        return cells
    if is_opaque(cells.dtype):
        written = [
            None if cell is None else json.dumps(cell, default=str, ensure_ascii=False)
            for cell in fit_for_python(cells).to_list()
        ]
        return pl.Series(cells.name, written, pl.String)
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    if cells.dtype in (pl.Date, pl.Datetime):
        moments = as_moments(cells)
        if (far := moments.dt.epoch("s") != cells.dt.epoch("s")).any():
            return as_text(cells.set(far, None)).fill_null(as_text(moments.dt.date()))
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.replace(r"^(-?[0-9]+)\.0$", "$1")
    return cells.cast(pl.String)


def struct_fields(cells: pl.Series) -> dict[str, pl.Series]:
    """Each field of a struct by its name, which Polars itself might take for a pattern."""
    names = cells.struct.fields
    numbered = cells.struct.rename_fields([str(index) for index in range(len(names))])
    return {name: numbered.struct.field(str(index)) for index, name in enumerate(names)}


def fit_for_python(cells: pl.Series) -> pl.Series:
    """Nested cells in a type that Python and JSON can hold.

    A map whose keys are not text or whole numbers becomes a list of pairs. Times that lie outside
    Python's range become the counts that they are stored as.
    """
    plain = _python_type(cells)
    return cells if plain == cells.dtype else cells.cast(plain)


def _python_type(cells: pl.Series) -> pl.DataType:
    dtype = cells.dtype
    if isinstance(dtype, pl.Struct):
        return pl.Struct({name: _python_type(own) for name, own in struct_fields(cells).items()})
    if isinstance(dtype, pl.List):
        return pl.List(_python_type(cells.explode()))
    if isinstance(dtype, pl.Array):
        return pl.Array(_python_type(cells.arr.explode()), dtype.size)
    if isinstance(dtype, pl.Map):
        pairs = cells.map.entries()
        plain = _python_type(pairs)
        has_plain_keys = dtype.key == pl.String or dtype.key.is_integer()
        return dtype if has_plain_keys and plain == pairs.dtype else plain
    if isinstance(dtype, pl.Date | pl.Datetime | pl.Duration):
        counts = cells.to_physical()
        days = counts if isinstance(dtype, pl.Date) else counts // UNITS_PER_DAY[dtype.time_unit]
        if not days.is_between(*_DAYS_OF_THE_CALENDAR).all():
            return counts.dtype
    return dtype
