"""The terminal's renderer: blocks as lines that fit its width."""

import re
from collections.abc import Iterable, Sequence

from ginigrove.cli.output.terminal import shortened, visible, width, wrapped
from ginigrove.report.blocks import (
    Cell,
    Facts,
    Note,
    Rank,
    Section,
    Shell,
    Table,
    as_text,
    lone_name,
    spelled,
)
from ginigrove.runtime.text import cell_len, quote

_TITLE_CELLS = 16  # for the title of a fact
_LEAST_ROOM = 38  # for a remark that wraps beside its row


def section_lines(sections: Iterable[Section], *, details: bool) -> list[str]:
    """Return the lines of the summary or, with `details`, of every section."""
    lines = []
    for section in as_text(sections, details=details):
        lines.append("")
        if section.rank is not Rank.CORE:
            lines += wrapped(plain(section.title))
        lines += [line for block in section.blocks for line in _block_lines(block)]
    return lines[1:]


def plain(text: str) -> str:
    """Return the text with its names in quotes."""
    return spelled(text, str, quote)


def _block_lines(block: object) -> list[str]:
    if isinstance(block, Table):
        return _table_lines(block)
    if isinstance(block, Facts):
        return [line for title, text in block.items() if text for line in _fact_lines(title, text)]
    if isinstance(block, Shell):
        return [f"  {visible(block)}"]
    return wrapped(plain(str(block)), "  " if isinstance(block, Note) else "")


def _fact_lines(title: str, text: str) -> list[str]:
    # A digest has no space to wrap at, so it is given one.
    text = re.sub(rf"\S{{{width() - _TITLE_CELLS}}}(?=\S)", r"\g<0> ", plain(text))
    return wrapped(text, title.ljust(_TITLE_CELLS))


def _table_lines(table: Table) -> list[str]:
    """Lay a table out for the terminal's width. Columns that do not fit follow below."""
    rows = table.cells
    kept = rows if table.leading is None else [rows[place] for place in table.leading]
    header = list(map(Cell, table.header))
    shown = [[_as_shown(cell, table.is_whole) for cell in row] for row in (header, *kept)]
    names, *columns = zip(*shown, strict=True)
    first = _beneath([Cell(cell.text) for cell in names], "<")
    padded = list(map(_beside, columns))
    if _width([first, *padded]) > width():
        padded = [_beneath(column, ">") for column in columns]
    lines, remarks = [], [cell.remark for cell in names]
    while padded:
        part = [first, padded.pop(0)]
        while padded and _width([*part, padded[0]]) <= width():
            part.append(padded.pop(0))
        joined = ["  " + "  ".join(texts) for texts in zip(*part, strict=True)]
        for upper, lower, remark in zip(joined[::2], joined[1::2], remarks, strict=True):
            lines += [*_with_remark(upper, "" if padded else remark), lower]
    if len(kept) < len(rows):
        lines.append(f"  And {len(rows) - len(kept):,} more, which the report lists.")
    return [line.rstrip() for line in lines if line.strip()]


def _as_shown(cell: Cell, is_whole: bool) -> Cell:
    if (alone := lone_name(cell.text)) is not None:
        text = visible(alone) if is_whole else shortened(alone, 26)
    else:
        text = spelled(cell.text, visible, lambda own: f"'{shortened(own, 18)}'")
    return Cell(text, cell.interval, visible(plain(cell.remark)))


def _beside(column: Sequence[Cell]) -> list[str]:
    """Lay a column out with each interval beside its value, and a blank line under each cell."""
    title, *cells = column
    extras = [f"({cell.interval})" if cell.interval else cell.remark for cell in cells]
    if not any(extras):
        return _beneath(column, ">")
    values = _padded([cell.text for cell in cells], ">")
    joined = [Cell(f"{value} {extra}") for value, extra in zip(values, extras, strict=True)]
    return _beneath([title, *joined], "<")


def _beneath(column: Sequence[Cell], side: str) -> list[str]:
    """Lay a column out in two lines a cell: its text, and then its interval or remark."""
    return _padded(
        [text for own in column for text in (own.text, own.interval or own.remark)], side
    )


def _padded(texts: list[str], side: str) -> list[str]:
    size = max(map(cell_len, texts))
    return [f"{text:{side}{size - cell_len(text) + len(text)}}" for text in texts]


def _width(columns: list[list[str]]) -> int:
    return sum(2 + cell_len(column[0]) for column in columns)


def _with_remark(line: str, remark: str) -> list[str]:
    taken = cell_len(line) + 2
    if not remark:
        return [line]
    if width() - taken >= min(cell_len(remark), _LEAST_ROOM):
        return wrapped(remark, f"{line}  ", " " * taken)
    return [line, *wrapped(remark, "    ")]
