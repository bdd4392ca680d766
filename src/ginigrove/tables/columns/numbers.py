"""Numbers as people write them: decimal commas, thousands marks, currency, units, limits."""

import numpy as np
import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote
from ginigrove.tables.columns.durations import are_durations, microseconds_in, parse_seconds
from ginigrove.tables.columns.parsed import Parsed, Spellings
from ginigrove.tables.columns.schema import Column
from ginigrove.tables.number_text import NUMBER_PATTERNS, bare_numbers, decimal_shown
from ginigrove.tables.table import Table
from ginigrove.tables.text import are_markers

_LARGEST_EXACT = 2**53  # From here on, float64 cannot hold every whole number.
_THOUSANDS = {".": "[, ']", ",": "[. ']"}
_WITH_UNIT = (
    r"^(?:[<>≤≥]=? ?)?[-+]?[0-9.,]*[0-9]"
    r"(?: ([\p{L}°][\p{L}/°23]{0,11})|([dhm]|[a-z°][a-zCF/]{1,4}|\p{Hangul}+))$"
)
_MASKED_CODE = "^[0-9]+ ?[xX*]{2,}$|^0[0-9]{2,}[a-z]+$"
_GLANCE_ROWS = 50
_LIMIT = r"^([<>]=?|[≤≥≦≧])\s*"
# A step of this share of a limit still shows in float32, which an export may compute in.
_LIMIT_STEP = 1e-6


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
    """Cast columns that have padding, markers or decimal commas, which is five times slower."""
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
    table: Table, name: str, unit: str | None = None, trained: Column | None = None
) -> Parsed:
    """Parse a column as Float64 in `unit`, or as Int64 if its whole numbers are too large.

    `trained` fixes the type, and gives the decimal mark where nothing in the table does.
    """
    cells = table.frame[name]
    if cells.dtype == pl.Duration and not (trained and trained.large):
        if unit and not microseconds_in(unit):
            raise InputError(f"{quote(name)} holds durations. Give it as numbers of {quote(unit)}.")
        return Parsed(_in_unit(cells.dt.total_microseconds() / 1e6, unit))
    if cells.dtype in (pl.Float64, pl.Boolean) and not (trained and trained.large):
        return Parsed(cells.cast(pl.Float64).fill_nan(None))
    # Every other type goes by way of text, so that a float32 0.1 is the 0.1 of its CSV.
    spellings = Spellings(cells)
    written, signs = spellings.cleaned, None
    if (trained is None or trained.revision) and written.str.contains(_LIMIT).any():
        written, signs = written.str.replace(_LIMIT, ""), written.str.extract(_LIMIT)
    texts = bare_numbers(written, unit)
    decimal, doubt, warning = ".", None, None
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        decimal, unclear = _decimal_mark(texts, table, trained.convention if trained else None)
        if unclear is not None and unclear.any():
            doubt = f"{spellings.locate(unclear, table)} may have decimals or thousands."
    digits = _digits(texts, written, decimal)
    if trained and not table.options.decimal and digits.null_count() > texts.null_count():
        # Alone, 0,5 would be a half, so it is one among decimal points too.
        others = _digits(texts, written, "," if decimal == "." else ".")
        if (mixed := digits.is_null() & others.is_not_null()).any():
            warning = f"{spellings.locate(mixed, table)} was read with the other decimal mark."
            digits = digits.fill_null(others)
    values = digits.cast(pl.Float64, strict=False)
    if values.null_count() > texts.null_count():
        values = values.fill_null(_other_values(written, unit, trained))
    if signs is not None:
        values = _beyond_limits(values, signs)
    if trained.large if trained else (values.abs() >= _LARGEST_EXACT).any():
        whole = digits.str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
        if trained or whole.null_count() == values.null_count():
            values = whole.fill_null(values.round().cast(pl.Int64, strict=False))
    mattered = (texts.str.contains("[.,]") & digits.is_not_null()).any()
    parsed = spellings.parsed(values)
    if signs is not None:
        is_limit = signs.is_not_null() & values.is_not_null()
        parsed = parsed._replace(limits=spellings.cells_of(is_limit))
    return parsed._replace(convention=decimal if mattered else None, doubt=doubt, warning=warning)


def shared_unit(cells: pl.Series) -> str | None:
    """The unit, such as `kg`, if only one is typed after the numbers; `s` for mixed durations."""
    texts = Spellings(cells).cleaned.drop_nulls()
    found = texts.str.extract_groups(_WITH_UNIT).struct.unnest()
    units = found.select(pl.coalesce(pl.all())).to_series().drop_nulls()
    if len(units) > 2 and units.n_unique() == 1:
        return None if texts.str.contains(_MASKED_CODE).any() else units[0]
    return "s" if are_durations(texts) else None


def refuse_infinity(table: Table, values: pl.Series) -> None:
    if values.dtype == pl.Float64 and (infinite := values.is_infinite()).any():
        row = int(infinite.arg_true()[0])
        written = str(table.frame[values.name][row]).strip()
        raise InputError(
            f"The column {quote(values.name)} is infinite on {table.place(row)}. Replace the "
            f"value with a number, or give --missing={quote(written)} to treat it as missing."
        )


def _beyond_limits(values: pl.Series, signs: pl.Series) -> pl.Series:
    """Move each value just below itself if its sign is `<`, and just above if its sign is `>`."""
    direction = signs.replace_strict({"<": -1.0, ">": 1.0}, default=None)
    step = values.abs().replace(0, _LIMIT_STEP) * _LIMIT_STEP
    return (values + direction * step).fill_nan(None).fill_null(values)


def _decimal_mark(
    texts: pl.Series, table: Table, usual: str | None
) -> tuple[str, pl.Series | None]:
    """Return the decimal mark and, if it is a guess, a mask of the texts that read two ways."""
    if shown := table.options.decimal or decimal_shown(texts) or table.decimal:
        return shown, None
    # A comma as separator speaks for decimal points, and a semicolon against them.
    if table.separator == "," and (usual != "," or texts.str.contains(".", literal=True).any()):
        return ".", None
    marks = "[.,]" if table.separator == ";" or usual == "," else ","
    return usual or ".", texts.str.contains(f"^[-+]?[1-9][0-9]{{0,2}}{marks}[0-9]{{3}}$")


def _digits(texts: pl.Series, written: pl.Series, decimal: str) -> pl.Series:
    """The texts that are numbers with this decimal mark, in the form that Polars can cast."""
    digits = texts.str.replace_all(_THOUSANDS[decimal], "").str.replace(",", ".", literal=True)
    # Shifting the exponent gives the very float that 0.073 does; dividing 7.3 by 100 does not.
    shifted = pl.when(written.str.contains(r"%\)?$")).then(pl.lit(digits) + "e-2").otherwise(digits)
    is_number = texts.str.contains(NUMBER_PATTERNS[decimal] + "|(?i)^[-+]?inf(inity)?$")
    return pl.select(pl.when(is_number).then(shifted)).to_series()


def _other_values(texts: pl.Series, unit: str | None, trained: Column | None) -> pl.Series:
    """Convert true, false and durations to numbers, and any other text to null."""
    truths = texts.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
    if not unit:
        # Format 1 stores no unit for a frame's durations. Only their size shows them to be seconds.
        spans_days = trained and trained.profile and max(trained.profile.cuts, default=0) >= 86_400
        texts = texts.set(~texts.str.contains(":|^-?P|d(ays?)?( |$)" if spans_days else ":"), None)
    if not texts.count() or not microseconds_in(unit or "s"):
        return truths
    return truths.fill_null(_in_unit(parse_seconds(texts), unit))


def _in_unit(seconds: pl.Series, unit: str | None) -> pl.Series:
    if not unit:
        return seconds
    # In NumPy, since Polars would multiply by the reciprocal and miss whole numbers by a bit.
    values = (seconds.to_numpy() * 1e6).round() / (microseconds_in(unit) or np.nan)
    return pl.Series(seconds.name, values, nan_to_null=True)
