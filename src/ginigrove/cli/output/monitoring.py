"""What `monitor` found, as terminal text."""

from typing import Any

from ginigrove.cli.output.summary import paragraphs
from ginigrove.cli.output.terminal import aligned, fits, shortened, visible, wrapped
from ginigrove.report import monitoring

_LEADING_COLUMNS, _MOST_ROWS = 10, 40


def monitor_lines(m: dict[str, Any]) -> list[str]:
    """From the JSON of a `Monitoring`."""
    most, total = min(max(len(m["shifted"]) + 2, _LEADING_COLUMNS), _MOST_ROWS), len(m["columns"])
    title = "Columns, the shifted first, by effect on the probability"
    title += f" ({most} of {total:,}; --json has all)" if total > most else ""
    return paragraphs(
        wrapped(f"{'Alarm' if m['alarm'] else 'No alarm'}. {monitoring.verdict(m)}")
        + wrapped(monitoring.outcome(m)),
        _table(monitoring.count_table(m)[: _MOST_ROWS + 1]),
        wrapped(title)
        + _table(monitoring.column_table(m, most))
        + wrapped(monitoring.EFFECT, "  "),
        _table(monitoring.figure_table(m)) + wrapped(m["assumption"], "  "),
        *(_table(monitoring.period_table(m, column)) for column in m["by"] or {}),
    )


def _table(rows: monitoring.Rows) -> list[str]:
    """A last column without a title holds remarks, which go beneath their rows if need be."""
    cells = [[shortened(row[0], 26), *map(visible, row[1:])] for row in rows]
    if rows[0][-1]:
        return aligned(cells)
    if fits(*(lines := aligned(cells, "<".ljust(len(rows[0]) - 1, ">") + "<"))):
        return lines
    pairs = zip(aligned([row[:-1] for row in cells]), rows, strict=True)
    return [
        text for line, row in pairs for text in [line, *(wrapped(row[-1], "    ") * bool(row[-1]))]
    ]
