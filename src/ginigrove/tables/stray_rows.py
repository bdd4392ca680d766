"""Rows of a file or sheet that are not data: empty ones, repeated headers, a closing total."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.errors import Notice
from ginigrove.tables.header import Header
from ginigrove.tables.table import Table
from ginigrove.tables.text import as_text, counted, fold, tidy

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "합계", "총계"}


def without_stray_rows(batches: Iterable[Table], header: Header) -> Iterator[Table]:
    """The batches, at least one, less their stray rows. The last one tells of them."""
    skipped: dict[str, tuple[int, str]] = {}

    def drop(batch: Table, rows: NDArray[np.intp], reason: str) -> Table:
        if not len(rows):
            return batch
        count, first = skipped.get(reason, (0, batch.place(rows[0])))
        skipped[reason] = (count + len(rows), first)
        wanted = np.ones(batch.rows, dtype=bool)
        wanted[rows] = False
        return batch.filter(wanted)

    held = None
    for batch in batches:
        batch = drop(batch, _empty_rows(batch.frame), "with nothing in any column")
        batch = drop(batch, _repeated_headers(batch.frame, header), "of repeated header or title")
        if held is not None and not batch.rows:
            held = replace(held, notices=held.notices + batch.notices)
            continue
        if held is not None:
            yield held
        held = batch
    assert held is not None
    held = drop(held, _closing_total(held.frame), "of totals")
    notices = [
        Notice("skipped_rows", f"Skipped {counted(count, 'row')} {reason}, from {at}.", count=count)
        for reason, (count, at) in skipped.items()
    ]
    yield replace(held, notices=(*header.notices, *held.notices, *notices))


def _empty_rows(frame: pl.DataFrame) -> NDArray[np.intp]:
    rows = None
    for cells in frame:
        text = as_text(cells if rows is None else cells.gather(rows))
        # Only a cell that sorts before "!" can be blank, which spares trimming them all.
        if not text.has_nulls() and str(text.min()) >= "!":
            return np.empty(0, dtype=np.intp)
        maybe = (text < "!").fill_null(True).arg_true()
        blank = maybe.filter(text.gather(maybe).str.strip_chars().fill_null("") == "")
        rows = blank if rows is None else rows.gather(blank)
        if rows.is_empty():
            break
    return np.asarray([] if rows is None else rows.to_list(), dtype=np.intp)


def _repeated_headers(frame: pl.DataFrame, header: Header) -> NDArray[np.intp]:
    found: list[int] = []
    names = header.row.cells[: frame.width] if header.row else []
    if len(names) > 1:
        index = next(index for index, name in enumerate(names) if name.strip())
        column = as_text(frame.to_series(index))
        for row in column.str.contains(tidy(names[index]), literal=True).arg_true().head(100_000):
            if _texts(frame, row) == [tidy(name) for name in names]:
                filled_above = sum(map(bool, _texts(frame, row - 1))) if row else 0
                has_title = filled_above == 1 and len(names) > 2
                found += [row - 1, row] if has_title else [row]
    return np.asarray(found, dtype=np.intp)


def _closing_total(frame: pl.DataFrame) -> NDArray[np.intp]:
    last = frame.height - 1
    cells = _texts(frame, last) if last >= 2 else []
    index = next((index for index, cell in enumerate(cells) if cell), None)
    is_total = (
        index is not None
        and fold(cells[index]).rstrip(":") in _TOTALS
        and not all(cells)
        and (as_text(frame.to_series(index)).str.strip_chars() == cells[index]).sum() == 1
    )
    return np.asarray([last] if is_total else [], dtype=np.intp)


def _texts(frame: pl.DataFrame, row: int) -> list[str]:
    return ["" if cell is None else tidy(str(cell)) for cell in frame.row(row)]
