"""Reading a Parquet file in batches of rows, or a Feather file."""

import base64
import io
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import whole_characters
from ginigrove.runtime.text import printable
from ginigrove.tables.io.typed import typed_table
from ginigrove.tables.limits import batch_rows, check_width
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table

_POLARS_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_SCHEMA_BYTES = 1 << 20


def read_parquet(
    stored: Path | bytes, source: str, options: ReadOptions, batch_bytes: int | None
) -> Iterator[Table]:
    """Yield the rows in batches, or in one if `batch_bytes` is None. The first has the warnings."""
    if isinstance(stored, Path) and not _is_utf8(str(stored.resolve())):
        stored = stored.read_bytes()  # Polars takes only paths that are valid UTF-8.
    start = 0
    try:
        scan = _scan(stored)
        width, rows = scan.collect_schema().len(), scan.select(pl.len()).collect().item()
        check_width(width, source)
        step = batch_rows(rows, width, batch_bytes)
        for start in range(0, max(rows, 1), step):
            frame = scan.slice(start, step).collect()
            table = typed_table(frame, source, options, "Parquet", start + 1)
            yield replace(table, notices=()) if start else table
    except _POLARS_FAULTS as error:
        if start or "out of specification" in str(error):
            raise InputError(
                f"Cannot read {source} as Parquet: it is damaged or cut short. Save it again."
            ) from error
        whole = _read_with_pyarrow(stored, source, _first_line(error))
        yield typed_table(whole, source, options, "Parquet")


def read_feather(content: bytes, source: str, options: ReadOptions, is_stream: bool) -> Table:
    """The table of a Feather file, or of Arrow's format for streams."""
    _allow_offsets(content[:_SCHEMA_BYTES])
    try:
        frame = pl.read_ipc_stream(content) if is_stream else pl.read_ipc(content)
    except (*_POLARS_FAULTS, OSError) as error:
        raise InputError(
            f"Cannot read {source} as Feather: {_first_line(error)}. Save it again, or as Parquet."
        ) from error
    return typed_table(frame, source, options, "Feather")


def _is_utf8(path: str) -> bool:
    return whole_characters(path) == path


def _first_line(error: BaseException) -> str:
    return printable(str(error).partition("\n")[0])


def _allow_offsets(arrow_schema: bytes) -> None:
    if re.search(rb"\0[-+]\d\d:\d\d\0", arrow_schema):
        # Polars panics at a zone such as +05:30, and this is its only switch for that.
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def _scan(stored: Path | bytes) -> pl.LazyFrame:
    _allow_offsets(base64.b64decode(pl.read_parquet_metadata(stored).get("ARROW:schema", "")))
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


def _read_with_pyarrow(stored: Path | bytes, source: str, reason: str) -> Any:
    """Read a whole file that Polars refuses, for repeated names or decimals of over 38 digits."""
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise InputError(
            f"Cannot read {source} with Polars: {reason}. Install pyarrow, which reads repeated "
            "names and decimals of over 38 digits, or save the file without them."
        ) from error
    try:
        file = io.BytesIO(stored) if isinstance(stored, bytes) else stored
        return pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us").read()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {source} as Parquet: {reason}. Save it again.") from error
