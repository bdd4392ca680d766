"""Reading one sheet of an Excel or OpenDocument workbook."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import printable, quote, quote_some
from ginigrove.tables.io.frames import cell_text, series_of_objects
from ginigrove.tables.io.header import SAMPLE_ROWS, Row, find_header, hints_found
from ginigrove.tables.io.stray_rows import without_stray_rows
from ginigrove.tables.names import name_key
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table

Grid = list[list[Any]]


def read_workbook(
    stream: IO[bytes], source: str, options: ReadOptions, hints: Sequence[str], is_xls: bool
) -> Iterator[Table]:
    """Read the sheet that `options` names, or else the one that best fits `hints`."""
    book = _open(stream, source, is_xls)
    sheet, grid, notices = _choose(book, _candidates(book, options.sheet, source), hints, source)
    header = find_header(_sample(grid, options.header_row or 0), options, hints, source)
    body = grid[header.data_from - 1 :]
    # Every row of a sheet is as wide as the widest, so a late column without a name ends up here.
    if any(cell != "" for row in body for cell in row[len(header.names) :]):
        message = f"Left out cells to the right of {quote(header.names[-1])}, which have no name."
        notices.append(Notice(Code.SKIPPED_CELLS, message))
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


def _open(stream: IO[bytes], source: str, is_xls: bool) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(stream)
    except PasswordError as error:
        raise InputError(f"{source} has a password. Save it again without one.") from error
    except CalamineError as error:
        if is_xls:
            raise InputError(
                f"{source} is in an old Office format, such as .xls, and the workbook library "
                "cannot open this one. Remove any password, and save it again as .xlsx or CSV."
            ) from error
        raise InputError(
            f"Cannot read {source} as a workbook: it is damaged, or is another kind of document. "
            "Save it again as .xlsx or CSV."
        ) from error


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


def _grid(sheet: CalamineSheet, rows: int | None = None) -> Grid:
    """The sheet's cells, less empty columns on the left. Empty rows stay, to keep row numbers."""
    cells = sheet.to_python(nrows=rows)
    return [[""] * len(cells[0])] * sheet.start[0] + cells if cells and sheet.start else []


def _choose(
    book: CalamineWorkbook, names: list[str], hints: Sequence[str], source: str
) -> tuple[str, Grid, list[Notice]]:
    """Choose the sheet with the most expected names, unless it is only notes to a larger one."""
    found, sheets, faults = {}, {}, dict[str, str]()
    for name in names:
        with _noting_fault(name, faults, source):
            sheets[name] = book.get_sheet_by_name(name)
            if top := _grid(sheets[name], SAMPLE_ROWS):
                found[name] = hints_found(_sample(top), hints)[0]
    most, grids = max(found.values(), default=0), {}
    for name in (name for name in found if found[name] == most):
        with _noting_fault(name, faults, source):
            grids[name] = _grid(sheets[name])
    if faults and (not grids or (hints and not most)):
        raise InputError(next(iter(faults.values())))
    if not grids:
        raise InputError(f"There is nothing in {source}. Check the file, or give another --sheet.")
    sizes = {name: sum(len(row) - row.count("") for row in grids[name]) for name in grids}
    chosen = next(name for name in sizes if 4 * sizes[name] >= max(sizes.values()))
    others = [name for name in (*sizes, *faults) if name != chosen]
    message = (
        f"Read the sheet {quote(chosen)} of {source}, not {quote_some(others)}. "
        "Give --sheet for another."
    )
    return chosen, grids[chosen], [Notice(Code.OTHER_SHEETS, message)] if others else []


@contextmanager
def _noting_fault(sheet: str, faults: dict[str, str], source: str) -> Iterator[None]:
    """Record why a sheet cannot be read, which matters only if it is the one in use."""
    try:
        yield
    except (CalamineError, OverflowError) as error:
        reason = f"{printable(str(error))}. Save it again as .xlsx"
        if isinstance(error, OverflowError):
            reason = "a cell formatted as a duration is too large. Format it as a number"
        elif "limit" in str(error):
            reason = "it spans too many cells. Delete any that lie far from the table"
        faults[sheet] = f"Cannot read the sheet {quote(sheet)} of {source}: {reason}."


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
