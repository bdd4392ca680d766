"""Figures of groups of rows: tenths by score, subgroups and periods."""

import re
from collections.abc import Sequence

import numpy as np

from ginigrove.evaluation.results import Decile, Estimate, Subgroups
from ginigrove.report import drawing
from ginigrove.report.drawing import Chart, Json, axis, chart, line, literal, share_axis
from ginigrove.report.metrics import metric
from ginigrove.report.sections.subgroups import gap_cells, leading_levels

_MOST_LEVELS, _MOST_TICKS = 20, 8
_PANELS = {
    "figures": ("How well it decides", ("recall", "precision", "accuracy")),
    "rates": ("Real, expected and flagged", ("positive_rate", "mean_probability", "flagged")),
}


def decile_charts(deciles: Sequence[Decile], model: str) -> dict[str, Chart]:
    if not deciles or np.isnan(deciles[-1].gain.value):
        return {}
    tenths = np.array([each.decile for each in deciles])
    hover = "the best %{x:.0%} of rows hold %{y:.1%}"
    gains = estimate_points(
        [0, *tenths / 10], [None, *(d.gain for d in deciles)], drawing.FOUND, hover
    )
    gains["y"][0] = 0
    lifts = estimate_points(
        tenths, [d.lift for d in deciles], drawing.INK, "lift %{y:.2f} in tenth %{x}"
    )
    bars = {key: lifts[key] for key in ("x", "y", "error_y", "hovertemplate")}
    bars |= {"type": "bar", "marker": {"color": drawing.BLUE}}
    return {
        "gains": chart(
            f"Gains{_for(model)}",
            "The share of the real cases that you reach by working down the ranking; the dotted "
            "line is picking rows at random.",
            [drawing.guide([0, 1], [0, 1]), gains],
            share_axis("Rows taken, from the top"),
            share_axis("Real cases found"),
        ),
        "lift": chart(
            f"Lift{_for(model)}",
            "How many times as common real cases are in each tenth as among all rows.",
            [bars, drawing.guide([0.5, 10.5], [1, 1])],
            axis("Tenth of the rows (decile), from the top", dtick=1, showgrid=False),
            axis("Lift", rangemode="tozero"),
        ),
    }


def subgroup_charts(prefix: str, model: str, column: str, subgroups: Subgroups) -> dict[str, Chart]:
    """Draw each level's figures with intervals. Periods run across, and other levels down."""
    are_periods = sum(bool(re.match(r"\d{4}-\d\d", own.level)) for own in subgroups.levels) > 1
    levels = subgroups.levels if are_periods else leading_levels(subgroups, _MOST_LEVELS)
    names, gaps = [own.level for own in levels], gap_cells(subgroups)
    caption = "Whiskers are 95% intervals, and a diamond is a gap beyond chance."
    if len(levels) < len(subgroups.levels):
        caption += " These are the levels with gaps, and the largest."
    shares, charts = axis(tickformat=".3~%", rangemode="tozero"), {}
    if are_periods:
        step = 1 + len(names) // _MOST_TICKS
        ticks = [literal(name).replace(" to ", "<br>") for name in names[::step]]
        x = axis(literal(column, 40), tickvals=list(range(0, len(names), step)), ticktext=ticks)
        x |= {"tickangle": -40, "ticklabeloverflow": "allow"}
        y, height = shares, 340
    else:
        x, y = shares, drawing.name_axis(names, 22, range=[len(names) - 0.5, -0.5])
        height = 110 + 36 * len(names)
    for panel, (title, wanted) in _PANELS.items():
        keys = [key for key in wanted if levels and key in levels[0].metrics]
        if not keys or keys == ["mean_probability"]:
            continue
        traces = []
        for index, key in enumerate(keys):
            shift = (index - (len(keys) - 1) / 2) * (0.08 if are_periods else 0.22)
            estimates, colour = [own.metrics[key] for own in levels], drawing.series_colour(index)
            hover = "%{customdata}: %{y:.1%}" if are_periods else "%{customdata}: %{x:.1%}"
            trace = estimate_points(np.arange(len(levels)) + shift, estimates, colour, hover)
            trace["marker"] = {
                "symbol": ["diamond" if (name, key) in gaps else "circle" for name in names],
                "size": [14 if (name, key) in gaps else 8 for name in names],
                "opacity": 1,
            }
            if not are_periods:
                whiskers = trace.pop("error_y")
                trace |= {"x": trace["y"], "y": trace["x"], "error_x": whiskers, "mode": "markers"}
            traces.append(
                trace | {"name": metric(key).name, "customdata": list(map(literal, names))}
            )
        charts[f"{prefix}_{panel}"] = chart(
            f"{title}, by {column}{_for(model)}",
            caption,
            traces,
            x,
            y,
            height=height,
            showlegend=True,
        )
    return charts


def _for(model: str) -> str:
    return f", for {model}" if model else ""


def estimate_points(
    x: object, estimates: Sequence[Estimate | None], colour: str, hover: str
) -> Json:
    values, low, high = (
        np.array([getattr(each, end, np.nan) for each in estimates])
        for end in ("value", "low", "high")
    )
    whiskers = drawing.error_bars(values, low, high, colour)
    return line(x, values, colour, hover, mode="lines+markers", error_y=whiskers)
