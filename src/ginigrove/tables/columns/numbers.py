"""Numbers as people write them: decimal commas, thousands marks, currency, percent, units."""

import numpy as np
import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote
from ginigrove.tables.columns.parsed import Parsed, Spellings
from ginigrove.tables.number_text import NUMBER_PATTERNS, bare_numbers, decimal_shown
from ginigrove.tables.table import Table
from ginigrove.tables.text import are_markers

_LARGEST_EXACT = 2**53  # From here on, float64 cannot hold every whole number.
_THOUSANDS = {".": "[, ']", ",": "[. ']"}
_CLOCK = r"(?-u)^(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$"
_WITH_UNIT = r"^[-+]?[\d.,]*\d(?: ([\p{L}°][\p{L}/°23]{0,11})|([a-z°][a-zCF/]{1,4}|\p{Hangul}+))$"
_GLANCE_ROWS = 50


def plain_numbers(table: Table) -> dict[str, Parsed]:
    """The columns that are numbers beyond doubt, as Float64, all converted at once for speed."""
    frame = table.frame
    types = frame.schema.items()
    native = [name for name, dtype in types if dtype == pl.Float64 or dtype.is_integer()]
    texts = [name for name, dtype in types if dtype == pl.String]
    has_points = table.decimal == "." or not (table.decimal or table.separator == ";")
    found = _cast_whole(frame, native + texts if has_points else native)
    rest = [name for name in texts if name not in found]
    return found | _cast_around_markers(frame, rest, has_points, table.decimal == ",")


def _cast_whole(frame: pl.DataFrame, names: list[str]) -> dict[str, Parsed]:
    # A few rows rule out most text columns before the whole of each is tried.
    for rows in (frame.head(_GLANCE_ROWS), frame):
        if not names:
            return {}
        given = rows[names]
        values = given.select(pl.all().cast(pl.Float64, strict=False))
        lost = zip(names, given.null_count().row(0), values.null_count().row(0), strict=True)
        names = [name for name, before, after in lost if before == after]
    largest = values.select(pl.all().abs().nan_max().fill_null(0)).row(0, named=True)
    return {name: Parsed(values[name]) for name in names if largest[name] < _LARGEST_EXACT}


def _cast_around_markers(
    frame: pl.DataFrame, names: list[str], has_points: bool, has_commas: bool
) -> dict[str, Parsed]:
    """Also takes padding, missing markers and decimal commas, in five times the time."""
    text = pl.col("text").str.strip_chars()
    digits = text.str.replace(",", ".", literal=True) if has_commas else text
    number = digits.cast(pl.Float64, strict=False).fill_nan(None)
    if not has_points:
        number = pl.when(~text.str.contains(".", literal=True)).then(number)
    for rows in (frame.head(_GLANCE_ROWS), frame):
        if not names or not rows.height:
            return {}
        # End to end, thousands of columns cost no more than one long one.
        texts = pl.concat(rows[names].get_columns()).to_frame("text")
        values = texts.select(number).to_series()
        lost = texts.with_row_index("owner").filter(values.is_null() & (texts["text"] != ""))
        owners = lost["owner"].to_numpy() // rows.height
        known = are_markers(lost["text"]).to_numpy()
        too_large = (values.abs() >= _LARGEST_EXACT).arg_true().to_numpy() // rows.height
        failed = np.bincount(np.append(owners[~known], too_large), minlength=len(names))
        passed = {name: index for index, name in enumerate(names) if not failed[index]}
        marked = np.bincount(owners, minlength=len(names)).tolist()
        names = list(passed)
    return {
        name: Parsed(values.slice(at * rows.height, rows.height).alias(name), marked=marked[at])
        for name, at in passed.items()
    }


def parse_numbers(
    table: Table, name: str, unit: str | None = None, usual: str | None = None
) -> Parsed:
    """A column as Float64, or Int64 if its whole numbers are too large for that.

    `usual` is the decimal mark to assume where nothing in the table settles it.
    """
    cells = table.frame[name]
    if cells.dtype in (pl.Float64, pl.Boolean):
        return Parsed(cells.cast(pl.Float64).fill_nan(None))
    # Every other type goes by way of text, so that a float32 0.1 is the 0.1 of its CSV.
    spellings = Spellings(cells)
    texts = bare_numbers(spellings.cleaned, unit)
    decimal, doubt = ".", None
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        shown = table.options.decimal or decimal_shown(texts) or table.decimal
        decimal = shown or usual or "."
        # A comma as separator speaks for decimal points, and a semicolon against them.
        marks = "[.,]" if table.separator == ";" else ","
        unclear = texts.str.contains(f"^[-+]?[1-9][0-9]{{0,2}}{marks}[0-9]{{3}}$")
        if not shown and table.separator != "," and unclear.any():
            doubt = f"{spellings.locate(unclear, table)} may have decimals or thousands."
    values = _values(texts, spellings.cleaned, decimal)
    if values.has_nulls():
        truths = {"true": 1, "false": 0}
        values = values.fill_null(texts.str.to_lowercase().replace_strict(truths, default=None))
    parsed = spellings.parsed(values)
    mattered = bool(texts.str.contains("[.,]").any())
    return parsed._replace(convention=decimal if mattered else None, doubt=doubt)


def shared_unit(cells: pl.Series) -> str | None:
    """The unit, such as `kg`, if it is the only one typed after these numbers."""
    found = Spellings(cells).cleaned.str.extract_groups(_WITH_UNIT).struct.unnest()
    units = found.select(pl.coalesce(pl.all())).to_series().drop_nulls()
    return units[0] if len(units) > 2 and units.n_unique() == 1 else None


def refuse_infinity(table: Table, values: pl.Series) -> None:
    if values.dtype == pl.Float64 and (infinite := values.is_infinite()).any():
        row = int(infinite.arg_true()[0])
        written = str(table.frame[values.name][row]).strip()
        raise InputError(
            f"The column {quote(values.name)} is infinite on {table.place(row)}. Replace the "
            f"value with a number, or give --missing={quote(written)} to treat it as missing."
        )


def _values(texts: pl.Series, written: pl.Series, decimal: str) -> pl.Series:
    text = pl.col("text")
    digits = text.str.replace_all(_THOUSANDS[decimal], "").str.replace(",", ".", literal=True)
    is_number = text.str.contains(NUMBER_PATTERNS[decimal] + "|(?i)^[-+]?inf(inity)?$")
    # Shifting the exponent gives the very float that 0.073 does; dividing 7.3 by 100 does not.
    digits = pl.when(pl.col("percent")).then(digits + "e-2").otherwise(digits)
    frame = pl.DataFrame({"text": texts, "percent": written.str.contains(r"%\)?$")})
    cleaned = frame.select(pl.when(is_number).then(digits)).to_series()
    values = cleaned.cast(pl.Float64, strict=False)
    if (values.abs() >= _LARGEST_EXACT).any():
        whole = cleaned.str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
        if whole.null_count() == values.null_count():
            return whole
    if texts.str.contains(":", literal=True).any():
        hours, minutes, seconds = texts.str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64)
        values = values.fill_null(hours * 3600 + minutes * 60 + seconds.fill_null(0))
    return values
