"""The JSON of a `Monitoring` as words, tables and figures. The terminal shows the first two."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ginigrove.report import drawing
from ginigrove.report.drawing import Chart, Json, axis, chart, literal, numbers
from ginigrove.report.words import percent
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted, quote, quote_some

Rows = list[list[str]]

EFFECT = (
    "Effect is how far the column's shift moves a row's probability, on average, in points. PSI is "
    "the population stability index; few rows give some by chance."
)
_LISTED_COLUMNS = 500
_FIGURES = {"positive_rate": "Positive rate"}


def verdict(m: Json) -> str:
    if not m["alarm"]:
        return "Nothing has shifted by more than chance and by enough to matter."
    found = []
    if shifted := m["shifted"]:
        verb = "has" if len(shifted) == 1 else "have"
        found.append(f"{counted(len(shifted), 'column')} {verb} shifted ({quote_some(shifted)})")
    if odd := [_decision(m, count) for count in _counts(m) if count["shifted"]]:
        found.append(f"an unusual number of rows are {quote_some(odd, 3, str)}")
    for column, periods in (m["by"] or {}).items():
        if levels := [period["level"] for period in periods if period["alarm"]]:
            found.append(f"by {quote(column)}, there are shifts in {quote_some(levels, 3)}")
    return f"{(text := '; '.join(found))[0].upper()}{text[1:]}."


def outcome(m: Json) -> str:
    rows, count = counted(m["rows"], "row"), m["flagged"]
    rows += f", weighted by {quote(m['weight'])}," if m["weight"] else ""
    if count is None:
        return f"Checked {rows.removesuffix(',')}."
    text = f"Of {rows} it flags {count['rows']:,} ({percent(count['share'])})"
    if count["expected"] is None:
        return f"{text}, under its budget."
    usual = f"{round(count['expected']):,} ({percent(count['expected_share'])})"
    return f"{text}, where about {usual} were expected."


def count_table(m: Json) -> Rows:
    """The unusual decisions first."""
    rows = [["Decision", "Rows", "Expected", "Usual range", ""]]
    for count in sorted(_counts(m), key=lambda count: not count["shifted"]):
        expected = "-" if count["expected"] is None else f"{round(count['expected']):,}"
        usual = "-" if count["low"] is None else f"{count['low']:,} to {count['high']:,}"
        note = "too many" if count["rows"] > (count["expected"] or 0) else "too few"
        rows.append(
            [_decision(m, count), f"{count['rows']:,}", expected, usual, note * count["shifted"]]
        )
    return rows


def figure_table(m: Json) -> Rows:
    rows, labelled = [["", "Implied", "In training"]], m["labelled"]
    if labelled:
        rows[0].append(f"By {labelled['flagged_rows'] + labelled['other_rows']:,} labels")
    for key, value in m["implied"].items():
        rows.append([_FIGURES.get(key, key.title()), _share(value), _share(m["held_out"][key])])
        if labelled:
            rows[-1].append(_estimate(labelled[key]) if key in labelled else "")
    return rows


def column_table(m: Json, most: int = _LISTED_COLUMNS) -> Rows:
    rows = [["Column", "Effect", "PSI", "Missing", "Was missing", ""]]
    for each in m["columns"][:most]:
        effect = "-" if each["effect"] is None else f"{100 * each['effect']:.2f}"
        missing = map(percent, (each["missing"], each["expected_missing"]))
        rows.append([_column(each), effect, f"{each['psi']:.3f}", *missing, each["change"] or ""])
    return rows


def period_table(m: Json, column: str) -> Rows:
    keys = [key for key in m["implied"] if key != "positive_rate"]
    titles = ["Flagged"] * bool(m["flagged"]) + [f"Implied {key}" for key in keys]
    rows = [[column, "Rows", *titles, ""]]
    for period in m["by"][column]:
        shares = [period["flagged"]["share"]] if m["flagged"] else []
        shares += [period["implied"][key] for key in keys]
        odd = [f"rows {_decision(m, count)}" for count in _counts(period) if count["shifted"]]
        note = quote_some([*odd, *map(quote, period["shifted"])], 3, str)
        rows.append([period["level"], f"{period['rows']:,}", *map(_share, shares), note])
    return rows


def monitor_page(m: Json, spreads: Json, warnings: Sequence[Notice]) -> str:
    """`spreads` gives some columns' bins: their names, and the expected and found shares."""
    from ginigrove.report.page import render

    shifts = {each["column"]: each for each in m["columns"]}
    charts = {
        f"column_{n}": _spread(shifts[name], *spreads[name]) for n, name in enumerate(spreads)
    }
    periods = {f"by_{n}": period_table(m, name) for n, name in enumerate(m["by"] or {})}
    if m["flagged"]:
        charts |= {key: _periods(m, rows[0][0]) for key, rows in periods.items()}
    return render(
        "monitor.html", charts, m=m, verdict=verdict(m), outcome=outcome(m), counts=count_table(m),
        figures=figure_table(m), columns=column_table(m), effect=EFFECT, periods=periods,
        warnings=warnings,
    )  # fmt: skip


def _spread(shift: Json, labels: list[str], expected: Any, found: Any) -> Chart:
    shown = np.flatnonzero(np.maximum(expected, found) >= 0.0005)
    names, colour = [labels[n] for n in shown], drawing.MISSED if shift["shifted"] else drawing.BLUE
    sides = {"In training": (expected, drawing.QUIET), "These rows": (found, colour)}
    bars = [
        {"type": "bar", "orientation": "h", "name": name, "x": numbers(shares[shown])}
        | {"marker": {"color": tone}, "hovertemplate": "%{x:.1%}"}
        for name, (shares, tone) in sides.items()
    ]
    state = f"Shifted: {shift['change']}" if shift["shifted"] else "Not shifted"
    x = axis("Share of rows", tickformat=".0%", nticks=6)
    y = drawing.name_axis(names, 20, range=[len(names) - 0.5, -0.5], ticklabelstandoff=4)
    return chart(_column(shift), f"{state}. PSI {shift['psi']:.3f}.", bars, x, y, height=380)


def _periods(m: Json, column: str) -> Chart:
    periods = m["by"][column]
    counts, names = [each["flagged"] for each in periods], [each["level"] for each in periods]
    along, colours = range(len(names)), (drawing.BLUE, drawing.MISSED)
    shares, hover = [count["share"] for count in counts], "%{y:.1%} in %{customdata}"
    marker = {"size": 8, "color": [colours[count["shifted"]] for count in counts]}
    traces = [drawing.line(along, shares, drawing.BLUE, hover, mode="lines+markers", marker=marker)]
    traces[0]["customdata"] = list(map(literal, names))
    for end in ("low", "high"):
        limits = np.array([count[end] for count in counts], float)  # None is NaN, a gap
        traces.append(drawing.guide(along, limits / [each["rows"] for each in periods]))
    x = drawing.name_axis(names, 16)
    x |= {key: x[key][:: len(names) // 13 + 1] for key in ("tickvals", "ticktext")}
    caption = "Dotted lines bound the usual range, which is wider where there are few rows."
    caption = caption if any(count["high"] for count in counts) else "No range is usual here."
    y = axis("Flagged", tickformat=".3~%", rangemode="tozero")
    return chart("The share of rows flagged", caption, traces, x, y)


def _column(shift: Json) -> str:
    """Its name, and what is checked of it if that is not its values."""
    return shift["column"] + {"text": " (length)", "date": " (if missing)"}.get(shift["kind"], "")


def _counts(check: Json) -> list[Json]:
    return [*filter(None, [check["flagged"]]), *check["decisions"]]


def _decision(m: Json, count: Json) -> str:
    if count["label"] is not None:
        return f"predicted {quote(count['label'])}"
    return "for review" if count["decision"] == "review" else count["decision"]


def _share(value: float | None) -> str:
    return "undefined" if value is None else percent(value)


def _estimate(figure: Json) -> str:
    if figure["value"] is None:
        return "undefined"
    return f"{percent(figure['value'])} ({percent(figure['low'])} to {percent(figure['high'])})"
