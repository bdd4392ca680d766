"""Reading one sheet of an Excel or OpenDocument workbook."""

import datetime
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import quote, quote_some
from ginigrove.tables.io.frames import cell_text, series_of_objects
from ginigrove.tables.io.header import SAMPLE_ROWS, Row, find_header, hints_found
from ginigrove.tables.io.stray_rows import without_stray_rows
from ginigrove.tables.names import name_key
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table

Grid = list[list[Any]]


def read_workbook(
    stream: IO[bytes], source: str, options: ReadOptions, hints: Sequence[str]
) -> Iterator[Table]:
    try:
        book = CalamineWorkbook.from_filelike(stream)
        grids = {name: _grid(book, name) for name in _candidates(book, options.sheet, source)}
    except CalamineError as error:
        raise InputError(
            f"Cannot read {source} as a workbook: it is damaged, has a password, or is another "
            "kind of archive. Unpack it, or save it again as .xlsx or CSV."
        ) from error
    sheet, notices = _choose(grids, hints, source)
    grid = grids[sheet]
    header = find_header(_sample(grid, options.header_row or 0), options, hints, source)
    body = grid[header.data_from - 1 :]
    # Every row of a sheet is as wide as the widest, so a late column without a name ends up here.
    if any(cell != "" for row in body for cell in row[len(header.names) :]):
        message = f"Left out cells to the right of {quote(header.names[-1])}, which have no name."
        notices.append(Notice("skipped_cells", message))
    frame = pl.DataFrame(
        series_of_objects(name, [_value(row[index]) for row in body])
        for index, name in enumerate(header.names)
    )
    details = {
        "sheet": quote(sheet),
        "header": f"on row {header.row.position}" if header.row else "absent",
    }
    positions = np.arange(len(body), dtype=np.int64) + header.data_from
    table = Table(frame, source, positions, options, details, tuple(notices), "workbook")
    return without_stray_rows([table], header)


def _candidates(book: CalamineWorkbook, wanted: str | None, source: str) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        return [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible] or names
    for matches in (
        [name for name in names if name == wanted],
        [name for name in names if name_key(name) == name_key(wanted)],
        [name for position, name in enumerate(names, 1) if str(position) == wanted],
    ):
        if matches:
            return matches[:1]
    raise InputError(
        f"There is no sheet {quote(wanted)} in {source}. "
        f"Give --sheet one of {quote_some(names, 20)}."
    )


def _grid(book: CalamineWorkbook, name: str) -> Grid:
    """The sheet's cells, less empty columns on the left. Empty rows stay, to keep row numbers."""
    sheet = book.get_sheet_by_name(name)
    rows = sheet.to_python()
    if not rows or sheet.start is None:
        return []
    return [[""] * len(rows[0])] * sheet.start[0] + rows


def _choose(grids: dict[str, Grid], hints: Sequence[str], source: str) -> tuple[str, list[Notice]]:
    """The first sheet with the expected names that is not mere notes beside a larger one."""
    found = {name: hints_found(_sample(grid), hints)[0] for name, grid in grids.items() if grid}
    if not found:
        raise InputError(f"There is nothing in {source}. Check the file, or give another --sheet.")
    sizes = {
        name: sum(cell != "" for row in grids[name] for cell in row)
        for name in found
        if found[name] == max(found.values())
    }
    chosen = next(name for name in sizes if 4 * sizes[name] >= max(sizes.values()))
    others = [name for name in sizes if name != chosen]
    if not others:
        return chosen, []
    message = (
        f"Read the sheet {quote(chosen)} of {source}, not {quote_some(others)}. "
        "Give --sheet for another."
    )
    return chosen, [Notice("other_sheets", message)]


def _sample(grid: Grid, above: int = 0) -> list[Row]:
    rows = enumerate(grid[: above + SAMPLE_ROWS], 1)
    return [
        Row(position, [cell_text(_value(cell)) or "" for cell in row]) for position, row in rows
    ]


def _value(cell: Any) -> Any:
    # A workbook has only one kind of number, and no type for a column.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date()
    return None if cell == "" else cell
