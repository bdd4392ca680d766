"""Reading a Parquet file, in batches of rows."""

import base64
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import printable
from ginigrove.tables.io.frames import to_polars
from ginigrove.tables.limits import batch_rows, check_width


def read_parquet(
    stored: Path | bytes, source: str, batch_bytes: int | None
) -> Iterator[tuple[pl.DataFrame, list[Notice]]]:
    """Each batch with the warnings about its names. With no `batch_bytes` there is one batch."""
    start = 0
    try:
        scan = _scan(stored)
        width, rows = scan.collect_schema().len(), scan.select(pl.len()).collect().item()
        check_width(width, source)
        step = batch_rows(rows, width, batch_bytes)
        for start in range(0, max(rows, 1), step):
            yield to_polars(scan.slice(start, step).collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        if start or "out of specification" in str(error):
            raise InputError(
                f"Cannot read {source} as Parquet: it is damaged or cut short. Save it again."
            ) from error
        yield _read_with_pyarrow(stored, source, printable(str(error).partition("\n")[0]))


def _scan(stored: Path | bytes) -> pl.LazyFrame:
    arrow_schema = base64.b64decode(pl.read_parquet_metadata(stored).get("ARROW:schema", ""))
    if re.search(rb"\0[-+]\d\d:\d\d\0", arrow_schema):
        # Polars panics at a zone such as +05:30, and this is its only switch for that.
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    scan = pl.scan_parquet(stored, glob=False, hive_partitioning=False)
    # Spark's INT96 times are read as nanoseconds, and saturate outside the years 1677 to 2262.
    schema = scan.collect_schema()
    times = [name for name, dtype in schema.items() if dtype == pl.Datetime("ns")]
    saturated = pl.col(pl.Datetime("ns")).to_physical().is_in([2**63 - 1, -(2**63)]).any()
    if not times or not any(scan.select(saturated).collect().row(0)):
        return scan
    schema.update(dict.fromkeys(times, pl.Datetime("us")))
    casts = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
    return pl.scan_parquet(
        stored, glob=False, hive_partitioning=False, schema=schema, cast_options=casts
    )


def _read_with_pyarrow(
    stored: Path | bytes, source: str, reason: str
) -> tuple[pl.DataFrame, list[Notice]]:
    """A whole file that Polars refuses: one with repeated names, or decimals of over 38 digits."""
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise InputError(
            f"Cannot read {source} with Polars: {reason}. Install pyarrow, which reads repeated "
            "names and decimals of over 38 digits, or save the file without them."
        ) from error
    try:
        file = io.BytesIO(stored) if isinstance(stored, bytes) else stored
        table = pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us").read()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {source} as Parquet: {reason}. Save it again.") from error
    return to_polars(table)
