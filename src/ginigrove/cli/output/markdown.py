"""The Markdown renderer."""

import re
from collections.abc import Iterable, Iterator

from ginigrove.cli.output.terminal import visible
from ginigrove.report.blocks import Cell, Facts, Section, Table, as_text, lone_name, spelled

# What could end a cell, or begin emphasis, code, a link, HTML or a formula.
_MARKUP = re.compile(r"[\\|*`~$&\[\]]|<(?! )|(?<![^\W_])_|_(?![^\W_])")


def markdown_lines(sections: Iterable[Section]) -> Iterator[str]:
    for section in as_text(sections):
        yield from (f"## {_escaped(section.title)}", "")
        for block in section.blocks:
            if isinstance(block, Table):
                yield from _table_lines(block)
            elif isinstance(block, Facts):
                yield from (
                    f"- {_escaped(f'{key}: {text}')}" for key, text in block.items() if text
                )
            else:
                yield _escaped(str(block))
            yield ""


def _table_lines(table: Table) -> Iterator[str]:
    """Yield the lines of a Markdown table. Any remarks on the rows get a last column."""
    header, rows = list(map(Cell, table.header)), table.cells
    sides = "--:|" * (len(header) - 1)
    if any(first.remark for first, *_ in rows):
        header.append(Cell(""))
        sides += "---|"
        rows = [[Cell(first.text), *others, Cell(first.remark)] for first, *others in rows]
    yield _row(header)
    yield f"|---|{sides}"
    yield from map(_row, rows)


def _row(cells: Iterable[Cell]) -> str:
    texts = []
    for cell in cells:
        alone = lone_name(cell.text)
        parts = [cell.text if alone is None else alone, cell.remark]
        if cell.interval:
            parts.append(f"({cell.interval})")
        texts.append(_escaped(" ".join(filter(None, parts))))
    return f"| {' | '.join(texts)} |"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", visible(spelled(text, str, "'{}'".format)))
