"""Reading a file, folder or frame into a `Table`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ginigrove.runtime.files import user_path
from ginigrove.tables.forking import check_polars_usable
from ginigrove.tables.io.files import read_file
from ginigrove.tables.io.frames import is_array
from ginigrove.tables.io.records import are_records, records_table
from ginigrove.tables.io.typed import typed_table
from ginigrove.tables.number_text import decimal_shown_by
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Format, Table, joined_tables

BATCH_BYTES = 2 << 20


def read_table(source: Any, options: ReadOptions | None = None, hints: Sequence[str] = ()) -> Table:
    """Read a file, a folder, `-`, a frame, records or an array.

    `hints` are expected names, which find the header and the sheet.
    """
    if isinstance(source, Table):
        # The categories that a pandas frame declared are among the table's own options.
        options = options or source.options
        categories = tuple(dict.fromkeys((*options.category, *source.options.category)))
        return replace(source, options=replace(options, category=categories))
    return joined_tables(list(read_batches(source, options, hints, None)))


def read_batches(
    source: Any,
    options: ReadOptions | None = None,
    hints: Sequence[str] = (),
    batch_bytes: int | None = BATCH_BYTES,
    as_they_arrive: bool = False,
) -> Iterator[Table]:
    """Read a source as `read_table` does, in one batch or more. Each warning comes only once.

    JSON Lines are read whole, so that all batches have the same columns, unless `as_they_arrive`.
    Then they come at once, as `records` with no columns.
    """
    check_polars_usable()
    options = options or ReadOptions()
    if are_records(source):
        table = records_table(source, "the records", options=options, format="records")
        batches = table.batches(batch_bytes)
    elif not isinstance(source, str | os.PathLike):
        kind: Format = "array" if is_array(source) else "frame"
        batches = typed_table(source, f"the {kind}", options, kind).batches(batch_bytes)
    elif source not in ("-", "") and _is_folder(source):
        from ginigrove.tables.io.folders import read_folder

        batches = read_folder(user_path(source), options, hints).batches(batch_bytes)
    else:
        batches = read_file(os.fspath(source), options, hints, batch_bytes, as_they_arrive)
    decimal = options.decimal
    for index, batch in enumerate(batches):
        if decimal is None and (index == 0 or batch_bytes):
            decimal = batch.decimal or decimal_shown_by(batch.frame)
        yield replace(batch, decimal=decimal)


def _is_folder(path: str | os.PathLike[str]) -> bool:
    try:
        return user_path(path).is_dir()
    except (OSError, ValueError):  # Opening it as a file gives the message.
        return False
