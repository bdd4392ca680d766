"""Rows of a file or sheet that are not data: empty ones, repeated headers, a footer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.spelling import fold, tidy
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.io.header import Header, is_numeric
from ginigrove.tables.table import Table, joined_tables
from ginigrove.tables.text import as_text, is_marker

MOST_FOOTER_ROWS = 20
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "합계", "총계"}
_TOTALS |= {"average", "mean", "count", "평균"}
# Alone, some of these may be a name or a value. Below an empty row they label a summary.
_STATISTICS = _TOTALS | {"min", "max", "minimum", "maximum", "median", "std", "stdev", "avg"}
# A comment mark or a rule, a caption such as "Source:", a count of rows, or three words.
_NOTE = re.compile(r"^[#*(\[`©※]|^[-=_]{3}|[^\W\d]:(\s|$)|^\d[\d,]* (row|record)|\S\s+\S+\s+\S")


def without_stray_rows(batches: Iterable[Table], header: Header) -> Iterator[Table]:
    """Yield the batches without empty rows, repeated headers or a footer. The last has warnings."""
    skipped: dict[str, tuple[int, str]] = {}

    def drop(batch: Table, rows: list[int], reason: str) -> Table:
        if not rows:
            return batch
        count, first = skipped.get(reason, (0, batch.place(rows[0])))
        skipped[reason] = (count + len(rows), first)
        return batch.filter(~np.isin(np.arange(batch.rows), rows))

    held, joined, header_lines = None, 0, set()
    for batch in batches:
        batch = drop(batch, _empty_rows(batch.frame), "with nothing in any column")
        repeats = _repeated_headers(batch.frame, header)
        header_lines.update(batch.positions[repeats].tolist())
        batch = drop(batch, repeats, "of repeated header or title")
        # A footer is judged by the rows above it, so a short batch stays with the one before.
        if held is not None and joined + batch.rows <= MOST_FOOTER_ROWS:
            held, joined = joined_tables([held, batch]), joined + batch.rows
            continue
        if held is not None:
            yield held
        held, joined = batch, 0
    assert held is not None
    notices = [_skipped(count, reason, place) for reason, (count, place) in skipped.items()]
    end = _footer_start(held.frame)
    gaps = [gap for gap in _closing_gaps(held, header_lines) if gap < end]
    end = next((gap for gap in gaps if _are_summaries(held.frame, gap, end)), end)
    if (gap := min(gaps, default=end)) < end:
        message = (
            f"Read {counted(end - gap, 'row')} below an empty one as data, from "
            f"{held.place(gap)}. Remove any that are summaries."
        )
        notices.append(Notice(Code.CLOSING_ROWS, message, count=end - gap))
    if end < held.rows:
        words = next(filter(None, _texts(held.frame, end)))
        notices.append(footer_notice(held.rows - end, words, held.place(end)))
        held = held.filter(np.arange(held.rows) < end)
    yield replace(held, notices=(*header.notices, *held.notices, *notices))


def footer_notice(count: int, first_cell: str, place: str) -> Notice:
    return _skipped(count, f"of totals or notes ({quote(first_cell)})", place)


def _skipped(count: int, reason: str, place: str) -> Notice:
    message = f"Skipped {counted(count, 'row')} {reason}, from {place}."
    return Notice(Code.SKIPPED_ROWS, message, count=count)


def is_footer(cells: Sequence[str], width: int) -> bool:
    """Whether a row with too few fields reads as a total or a note, not as data cut short."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return _is_total(filled[0]) or (2 * len(filled) <= width and bool(_NOTE.search(filled[0])))


def _is_total(cell: str) -> bool:
    return fold(cell).rstrip(":") in _TOTALS


def _empty_rows(frame: pl.DataFrame) -> list[int]:
    rows = None
    for cells in frame:
        text = as_text(cells if rows is None else cells.gather(rows))
        # Only a cell that sorts before "!" can be blank, which spares trimming them all.
        if not text.has_nulls() and str(text.min()) >= "!":
            return []
        maybe = (text < "!").fill_null(True).arg_true()
        blank = maybe.filter(text.gather(maybe).str.strip_chars().fill_null("") == "")
        rows = blank if rows is None else rows.gather(blank)
        if rows.is_empty():
            break
    return [] if rows is None else rows.to_list()


def _repeated_headers(frame: pl.DataFrame, header: Header) -> list[int]:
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
    return found


def _footer_start(frame: pl.DataFrame) -> int:
    start = frame.height
    while start > max(frame.height - MOST_FOOTER_ROWS, 2) and _is_footer_row(frame, start - 1):
        start -= 1
    return start


def _closing_gaps(table: Table, header_lines: set[int]) -> list[int]:
    """List the last rows that follow an empty line, unless the whole table is spaced that way."""
    if table.options.ragged == "skip" and Code.RAGGED_ROWS in (n.code for n in table.notices):
        return []
    rows = range(max(table.rows - 2 * MOST_FOOTER_ROWS, 1), table.rows)
    gaps = []
    for row in (row for row in rows if table.positions[row] > table.positions[row - 1] + 1):
        # Neither a field that spans lines nor a repeated header is a gap.
        above = table.frame.row(row - 1) if table.format == "CSV" else ()
        end_above = table.positions[row - 1] + "".join(filter(None, above)).count("\n")
        if (line := table.positions[row] - 1) > end_above and line not in header_lines:
            gaps.append(row)
    last = [row for row in gaps if table.rows - row <= min(MOST_FOOTER_ROWS, row - 1)]
    return last if len(gaps) - len(last) < 2 else []


def _are_summaries(frame: pl.DataFrame, start: int, end: int) -> bool:
    """Whether each row is much emptier than those above, or has a label in place of a value."""
    above = [_texts(frame, row) for row in range(max(start - MOST_FOOTER_ROWS, 0), start)]
    usual_fill = np.median([sum(map(bool, cells)) for cells in above])
    for cells in (_texts(frame, row) for row in range(start, end)):
        index, first = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
        column = [other[index] for other in above if not is_marker(other[index])]
        among_numbers = bool(column) and all(map(is_numeric, column))
        is_label = among_numbers and not is_numeric(first) and not is_marker(first)
        is_label |= fold(first).rstrip(":") in _STATISTICS
        if not is_label and 3 * sum(map(bool, cells)) > 2 * usual_fill:
            return False
    return True


def _is_footer_row(frame: pl.DataFrame, row: int) -> bool:
    """Whether the row is a total or a note, whose first words are unlike the rest of the column."""
    cells = _texts(frame, row)
    index = next((index for index, cell in enumerate(cells) if cell), 0)
    is_note = 2 * sum(map(bool, cells)) < len(cells) and _NOTE.search(cells[index])
    if not is_note and not _is_total(cells[index]):
        return False
    column = as_text(frame.to_series(index)).str.strip_chars()
    first = column.head(min(row, MOST_FOOTER_ROWS)).drop_nulls()
    if is_note:
        # Sparse rows of data may well begin with a long name, but then so do others.
        return 2 * sum(bool(_NOTE.search(cell)) for cell in first) <= len(first)
    is_odd = not all(cells) or all(map(is_numeric, first))
    return is_odd and (column == cells[index]).sum() == 1


def _texts(frame: pl.DataFrame, row: int) -> list[str]:
    return ["" if cell is None else tidy(str(cell)) for cell in frame.row(row)]
