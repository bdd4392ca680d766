"""Reading a file or frame into a `Table`. A file's format is known by its content, not its name."""

import contextlib
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, cast

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import user_path
from ginigrove.runtime.text import printable
from ginigrove.tables.forking import check_polars_usable
from ginigrove.tables.io.delimited import read_delimited
from ginigrove.tables.io.frames import declared_categories, is_array, to_polars
from ginigrove.tables.io.parquet import read_parquet
from ginigrove.tables.io.records import are_records, read_json_lines, records_table
from ginigrove.tables.limits import batch_rows
from ginigrove.tables.number_text import decimal_shown_by
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table, joined_tables, numbered

BATCH_BYTES = 2 << 20
_WHOLE_BLOCK_BYTES = 8 << 20
_GZIP = b"\x1f\x8b"
# Binary data follows the signature, which tells it from a CSV whose first column is called PAR1.
_PARQUET = re.compile(rb"PAR1.{0,60}[\x00-\x08\x0e-\x1f]", re.DOTALL)
_JSON_LINES = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*(?:"|\}|\Z)')
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(source: Any, options: ReadOptions | None = None, hints: Sequence[str] = ()) -> Table:
    """Read a path, `-`, a frame, records or an array.

    `hints` are expected names, which find the header and the sheet.
    """
    if isinstance(source, Table):
        return replace(source, options=options or source.options)
    return joined_tables(list(_read(source, options or ReadOptions(), hints, None)))


def read_batches(
    source: Any,
    options: ReadOptions | None = None,
    hints: Sequence[str] = (),
    batch_bytes: int = BATCH_BYTES,
    as_they_arrive: bool = False,
) -> Iterator[Table]:
    """As `read_table`, in one batch of rows or more. Each warning comes with one batch only.

    JSON Lines are read whole, so that all batches have the same columns, unless `as_they_arrive`.
    Then they come at once, as `records` with no columns.
    """
    return _read(source, options or ReadOptions(), hints, batch_bytes, as_they_arrive)


def _read(
    source: Any, options: ReadOptions, hints: Sequence[str], batch_bytes: int | None,
    as_they_arrive: bool = False,
) -> Iterator[Table]:  # fmt: skip
    check_polars_usable()
    if isinstance(source, str | os.PathLike):
        batches = _read_file(os.fspath(source), options, hints, batch_bytes, as_they_arrive)
    elif are_records(source):
        table = records_table(source, "the records", options=options, format="records")
        batches = _slices(table, batch_bytes)
    else:
        frame, notices = to_polars(source)
        declared = declared_categories(source, frame.columns)
        options = replace(options, category=(*options.category, *declared))
        kind = "array" if is_array(source) else "frame"
        table = numbered(frame, f"the {kind}", options=options, format=kind)
        batches = _slices(replace(table, notices=tuple(notices)), batch_bytes)
    decimal = options.decimal
    for index, batch in enumerate(batches):
        if decimal is None and (index == 0 or batch_bytes):
            decimal = decimal_shown_by(batch.frame)
        yield replace(batch, decimal=decimal)


def _read_file(
    path: str, options: ReadOptions, hints: Sequence[str], batch_bytes: int | None,
    as_they_arrive: bool,
) -> Iterator[Table]:  # fmt: skip
    source = "standard input" if path == "-" else printable(path)
    try:
        with contextlib.ExitStack() as stack:
            file = None if path == "-" else user_path(path)
            stream: IO[bytes] = stack.enter_context(file.open("rb")) if file else sys.stdin.buffer
            if _signature(stream).startswith(_GZIP):
                stream, file = cast(IO[bytes], stack.enter_context(gzip.open(stream))), None
            signature = _signature(stream)
            if _PARQUET.match(signature):
                stored = file if file and file.is_file() else stream.read()
                yield from _parquet_batches(stored, source, options, batch_bytes)
            elif signature.startswith(_WORKBOOKS):
                from ginigrove.tables.io.workbook import read_workbook

                for sheet in read_workbook(io.BytesIO(stream.read()), source, options, hints):
                    yield from _slices(sheet, batch_bytes)
            elif _JSON_LINES.match(signature):
                arriving = batch_bytes if as_they_arrive else None
                for table in read_json_lines(stream, source, arriving, options=options):
                    yield from _slices(table, batch_bytes)
            else:
                block_bytes = batch_bytes or _WHOLE_BLOCK_BYTES
                yield from read_delimited(stream, source, options, hints, block_bytes)
    except FileNotFoundError as error:
        raise InputError(f"The file {source} does not exist. Check its path.") from error
    except IsADirectoryError as error:
        raise InputError(
            f"{source} is a folder. Name a file or, to read all of its files, add --cluster local."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{source} is damaged or cut short. Copy it again.") from error
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot read {source}: {reason}. Name a readable file.") from error


def _signature(stream: IO[bytes]) -> bytes:
    return cast(io.BufferedReader, stream).peek(64)[:64]


def _parquet_batches(
    stored: Path | bytes, source: str, options: ReadOptions, batch_bytes: int | None
) -> Iterator[Table]:
    first = 1
    for frame, notices in read_parquet(stored, source, batch_bytes):
        warnings = tuple(notices) if first == 1 else ()
        table = numbered(frame, source, first, options=options, format="Parquet", notices=warnings)
        yield from _slices(table, batch_bytes)
        first += frame.height


def _slices(table: Table, batch_bytes: int | None) -> Iterator[Table]:
    step = batch_rows(table.rows, table.frame.width, batch_bytes)
    return (table.slice(start, step) for start in range(0, max(table.rows, 1), step))
