"""Finding the header and the first row of data among the first rows of a file or sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.tables.limits import check_width
from ginigrove.tables.names import name_key, positional_name, usable_names
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.text import is_marker

SAMPLE_ROWS = 200
_DEEPEST_HEADER = 60
_COLUMNS_JUDGED = 200
_NUMERIC = re.compile(r"[-+(<>≤≥\u2212$€£¥₩ ]*[.,]?\d[\d.,:/\s+-]*([eET][-+]?[\d:.]+Z?)?[%)$€£\s]*")
_DASHES = re.compile(r"[-=_\u2013\u2014\s]+")


class Row(NamedTuple):
    position: int
    cells: list[str]


class Header(NamedTuple):
    names: list[str]
    row: Row | None
    data_from: int
    """Rows from this position on are data."""
    widths: frozenset[int]
    """The numbers of fields that a valid row may have, its empty trailing ones included."""
    notices: list[Notice]


def find_header(
    sample: Sequence[Row], options: ReadOptions, hints: Sequence[str], source: str
) -> Header:
    """Choose the header. `hints` are names that it is expected to hold."""
    rows = [row for row in sample if _filled(row)]
    if not rows:
        raise InputError(f"There is nothing in {source}. Check that it was saved completely.")
    check_width(max(len(row.cells) for row in rows), source)
    start, named = _locate(rows, options, hints, source)
    header = rows[start] if named else None
    body = rows[start + named :]
    notices = []
    if start and options.header_row is None:
        message = (
            f"Skipped {counted(start, 'row')} above the table in {source}, starting with "
            f"{quote(_filled(rows[0])[0])}. If that is wrong, give --header-row."
        )
        notices.append(Notice(Code.SKIPPED_ROWS, message, count=start))
    data_from = rows[start].position + named
    if header and options.header_row is None and _is_subheader(body):
        message = (
            f"Skipped row {body[0].position} of {source} ({quote_some(_filled(body[0]), 3)}) as "
            f"units or a second header. To keep it, give --header-row {header.position}."
        )
        notices.append(Notice(Code.SKIPPED_ROWS, message, count=1))
        data_from, body = body[1].position, body[1:]

    usual = Counter(len(row.cells) for row in body or rows[start:]).most_common(1)[0][0]
    cells = list(header.cells) if header else [""] * usual
    widths = {len(cells), max(usual, len(cells))}
    used = max((_extent(row) for row in body if len(row.cells) <= len(cells)), default=0)
    del cells[max(used, _extent(rows[start])) :]
    names, renamed = usable_names(cells)
    return Header(names, header, data_from, frozenset({len(names), *widths}), notices + renamed)


def is_numeric(cell: str) -> bool:
    """Whether the cell looks like a number, an amount, a date or a time."""
    return bool(_NUMERIC.fullmatch(cell))


def hints_found(rows: Sequence[Row], hints: Sequence[str]) -> tuple[int, int]:
    """How many of the names in `hints` the likeliest header holds, and that row's index."""
    keys = {name_key(hint) for hint in hints}
    best, most = (0, 0), (0, False)
    typical = _typical_fill(rows)
    for index, row in enumerate(rows[:_DEEPEST_HEADER] if keys else ()):
        cells = _filled(row)
        # A title may repeat a column's name, but it does not span the table.
        if 2 * len(cells) > typical or len(cells) > 2:
            found = len(keys & {name_key(cell) for cell in cells})
            spans = len(cells) >= min(typical - 1, 0.75 * typical)
            if found and (found, spans) > most:
                best, most = (found, index), (found, spans)
            if most == (len(keys), True):
                break
    return best


def _locate(
    rows: list[Row], options: ReadOptions, hints: Sequence[str], source: str
) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row holds names."""
    if options.header_row is not None:
        for index, row in enumerate(rows):
            if row.position == options.header_row:
                return index, True
        raise InputError(
            f"Row {options.header_row} of {source} is empty or past the end. "
            "Give --header-row the row that holds the column names."
        )
    typical = _typical_fill(rows)
    start = next(index for index, row in enumerate(rows) if 2 * len(_filled(row)) > typical)
    if options.no_header:
        return start, False
    found, index = hints_found(rows, hints)
    # A cell of data may spell a name too, as in a column "fraud" that holds fraud or ok.
    if found and (found > 1 or index <= start or not _is_data(rows[index], rows[index + 1 :])):
        return index, True
    if _is_data(rows[start], rows[start + 1 :]):
        above = rows[start - 1]
        if start and len(above.cells) == len(rows[start].cells) and len(_filled(above)) > 1:
            return start - 1, True  # A header with many blank names.
        if hints and all(re.fullmatch(r"column\d+", name_key(hint)) for hint in hints):
            return start, False
        last = positional_name(_extent(rows[start]) - 1)
        raise InputError(
            f"Row {rows[start].position} of {source} looks like data, not column names "
            f"({quote_some(_filled(rows[start]), 3)}). Give --no-header to call the columns "
            f"column_1 to {last} (as in --target {last}), or --header-row "
            f"{rows[start].position} if these are the names."
        )
    # Of stacked headers, take the one that names most columns.
    best = start
    for index in range(start + 1, min(len(rows), _DEEPEST_HEADER)):
        if not _is_subheader(rows[index:]):
            break
        if len(set(_filled(rows[index]))) > len(set(_filled(rows[best]))):
            best = index
    return best, True


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    numbers, others = _split_by_column_kind(row, below)
    if any(not is_numeric(cell) for cell in numbers):
        return False
    recurring = sum(others)
    return bool(numbers) or 2 * recurring > len(others)


def _is_subheader(rows: Sequence[Row]) -> bool:
    """Whether the first row has only words where the rest have numbers, and shares no value."""
    if len(rows) < 3:
        return False
    if _has_only_dashes(rows[0]):
        # A rule, or units that do not apply. Where a dash is a value, other rows are like it.
        return len(rows[0].cells) > 2 and not any(map(_has_only_dashes, rows[1:]))
    numbers, others = _split_by_column_kind(rows[0], rows[1:])
    if any(map(is_numeric, numbers)) or any(others):
        return False
    return len(numbers) > 1 or (len(numbers) == 1 and not others)


def _split_by_column_kind(row: Row, below: Sequence[Row]) -> tuple[list[str], list[bool]]:
    """Return the row's cells above numbers and, for each other cell, whether it recurs below."""
    numbers, others = [], []
    for index, cell in enumerate(row.cells[:_COLUMNS_JUDGED]):
        if is_marker(cell):
            continue
        column = [lower.cells[index].strip() for lower in below[:40] if index < len(lower.cells)]
        column = [value for value in column if not is_marker(value)]
        if 2 * sum(map(is_numeric, column)) > len(column):
            numbers.append(cell.strip())
        else:
            others.append(cell.strip() in column)
    return numbers, others


def _has_only_dashes(row: Row) -> bool:
    return all(map(_DASHES.fullmatch, _filled(row)))


def _filled(row: Row) -> list[str]:
    return list(filter(str.strip, row.cells))


def _extent(row: Row) -> int:
    """How many cells the row has, up to its last filled one."""
    cells = row.cells
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def _typical_fill(rows: Sequence[Row]) -> int:
    fills = sorted(len(_filled(row)) for row in rows)
    return fills[len(fills) * 3 // 4] if fills else 0
