"""Figures of groups of rows: tenths by score, subgroups and periods."""

import re
from collections.abc import Sequence

import numpy as np

from ginigrove.evaluation.results import Decile, Estimate, Subgroups
from ginigrove.report import drawing
from ginigrove.report.decision_words import gap_cells
from ginigrove.report.drawing import Chart, Json, axis, chart, line, literal, share_axis
from ginigrove.report.words import metric_name

_PANELS = {
    "figures": ("How well it decides", ("recall", "precision", "accuracy")),
    "rates": ("What happens and what it says", ("positive_rate", "mean_probability", "flagged")),
}


def decile_charts(deciles: Sequence[Decile]) -> dict[str, Chart]:
    if not deciles or np.isnan(deciles[-1].gain.value):
        return {}
    tenths = np.array([each.decile for each in deciles])
    hover = "the best %{x:.0%} of rows hold %{y:.1%}"
    gains = _points([0, *tenths / 10], [None, *(d.gain for d in deciles)], drawing.FOUND, hover)
    gains["y"][0] = 0
    lifts = _points(tenths, [d.lift for d in deciles], drawing.INK, "lift %{y:.2f} in tenth %{x}")
    bars = {key: lifts[key] for key in ("x", "y", "error_y", "hovertemplate")}
    bars |= {"type": "bar", "marker": {"color": drawing.BLUE}}
    return {
        "gains": chart(
            "Gains",
            "The share of the real cases that you reach by working down the ranking; the dotted "
            "line is picking rows at random.",
            [drawing.guide([0, 1], [0, 1]), gains],
            share_axis("Rows taken, from the top"),
            share_axis("Real cases found"),
        ),
        "lift": chart(
            "Lift",
            "How many times as common real cases are in each tenth as among all rows.",
            [bars, drawing.guide([0.5, 10.5], [1, 1])],
            axis("Tenth of the rows (decile), from the top", dtick=1, showgrid=False),
            axis("Lift", rangemode="tozero"),
        ),
    }


def subgroup_charts(prefix: str, column: str, subgroups: Subgroups) -> dict[str, Chart]:
    """Each level's figures with their intervals. Periods and bands of a number are joined up."""
    levels, gaps = subgroups.levels, gap_cells(subgroups)
    names = [own.level for own in levels]
    are_ordered = column == "period" or all(re.match(r"\d{4}-\d\d", name) for name in names[:-1])
    charts = {}
    for panel, (title, wanted) in _PANELS.items():
        keys = [key for key in wanted if levels and key in levels[0].metrics]
        if not keys or keys == ["mean_probability"]:
            continue
        traces = []
        for index, key in enumerate(keys):
            places = np.arange(len(levels)) + 0.2 * (index - (len(keys) - 1) / 2)
            estimates, colour = [own.metrics[key] for own in levels], drawing.series_colour(index)
            trace = _points(places, estimates, colour, "%{customdata}: %{y:.1%}")
            marked = [(name, key) in gaps for name in names]
            trace["marker"] = {
                "symbol": ["diamond" if is_gap else "circle" for is_gap in marked],
                "size": [13 if is_gap else 6 for is_gap in marked],
                "opacity": 1,
            }
            trace |= {"name": metric_name(key), "customdata": list(map(literal, names))}
            traces.append(trace | ({} if are_ordered else {"mode": "markers"}))
        charts[f"{prefix}_{panel}"] = chart(
            title,
            "Whiskers are 95% intervals, and a diamond is a gap that is beyond chance.",
            traces,
            drawing.name_axis(names, 24, literal(column, 40), range=[-0.5, len(names) - 0.5]),
            axis(tickformat=".3~%", rangemode="tozero"),
            height=340,
        )
    return charts


def _points(x: object, estimates: Sequence[Estimate | None], colour: str, hover: str) -> Json:
    values, low, high = (
        np.array([getattr(each, end, np.nan) for each in estimates])
        for end in ("value", "low", "high")
    )
    whiskers = drawing.error_bars(values, low, high, colour)
    return line(x, values, colour, hover, mode="lines+markers", error_y=whiskers)
