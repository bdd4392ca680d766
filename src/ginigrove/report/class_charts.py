"""Figures for any number of classes: the confusion matrix and calibration."""

from collections.abc import Sequence

import numpy as np

from ginigrove.evaluation.results import Performance
from ginigrove.metrics.formulas import ratio
from ginigrove.report import drawing
from ginigrove.report.content import ModelResult
from ginigrove.report.drawing import Chart, Json, chart, line, name_axis, share_axis
from ginigrove.report.words import amount, tallies

# Up to so many classes, cells show their counts, axes show names, and pointing shows a count.
_MOST_NUMBERED, _MOST_NAMED, _MOST_COUNTED = 40, 110, 500
_NAME_CELLS = 22
_SHADES = 9


def _matrix_widths(classes: int) -> tuple[int, int]:
    """Return the least and the best width of the matrix, in pixels."""
    if classes > _MOST_NUMBERED:
        return 1100, 1100
    return 140 + 26 * classes, 240 + max(26 * classes, 300)


def matrix(evaluation: Performance) -> Chart:
    counts, labels = np.array(tallies(evaluation).matrix), evaluation.labels
    shares = np.nan_to_num(ratio(counts, counts.sum(axis=1, keepdims=True)))
    # The root lets a few mistakes show beside a full diagonal. One digit a mistake keeps the page
    # small with a thousand classes; the diagonal has the upper half of the colour scale.
    shade = np.ceil(_SHADES * np.sqrt(shares)) + (_SHADES + 1) * np.eye(len(labels))
    top, blank = 2 * _SHADES + 1, "#f7f8fa"
    steps = {0: blank, _SHADES: drawing.MISSED, _SHADES + 1: blank, top: drawing.FOUND}
    cells: Json = {
        "type": "heatmap",
        "z": shade.astype(int).tolist(),
        "zmin": 0,
        "zmax": top,
        "colorscale": [[step / top, colour] for step, colour in steps.items()],
        "showscale": False,
        "hovertemplate": "%{y} taken for %{x}<extra></extra>",
    }
    if len(labels) <= _MOST_COUNTED:
        cells["customdata"] = counts.round(3).tolist()
        cells["hovertemplate"] = "%{y} taken for %{x}: %{customdata:,}<extra></extra>"
    ticks: Json = {"ticks": "", "showticklabels": len(labels) <= _MOST_NAMED}
    if len(labels) <= _MOST_NUMBERED:
        cells |= {
            "text": [[amount(count) if count else "" for count in row] for row in counts.tolist()],
            "texttemplate": "%{text}",
            "textfont": {"size": 12 if len(labels) <= 8 else 10},
            "xgap": 1,
            "ygap": 1,
        }
    else:
        ticks["tickfont"] = {"size": 8}
    widths = _matrix_widths(len(labels))
    return chart(
        "What each class is taken for",
        "Each row is a true class, spread over what the model calls it: green on the diagonal is "
        "right, red is a mistake, and darker is a larger share of the row.",
        [cells],
        name_axis(labels, _NAME_CELLS, "What the model calls it", side="top", **ticks),
        name_axis(labels, _NAME_CELLS, "What it really is", autorange="reversed", **ticks)
        | {"ticklabelstandoff": 7},
        height=widths[1] - 140,
    )._replace(widths=widths)


def calibration(models: Sequence[ModelResult]) -> Chart | None:
    traces = []
    for index, model in enumerate(models):
        if (bins := model.scores.calibration) is None:
            continue
        colour = drawing.series_colour(index)
        hover = "%{customdata:,} rows given about %{x:.1%}: true for %{y:.1%}"
        trace = line(bins.predicted, bins.observed, colour, hover, mode="lines+markers")
        trace["customdata"] = bins.rows.tolist()
        if len(models) == 1:
            trace["error_y"] = drawing.error_bars(bins.observed, bins.low, bins.high, colour)
        else:
            trace["name"] = drawing.literal(model.name, 24)
        traces.append(trace)
    if not traces:
        return None
    is_binary = models[0].evaluation.positive is not None
    outcome = "are real" if is_binary else "are of that class"
    return chart(
        "Can the probabilities be taken at their word?",
        f"On the dotted line, rows given 30% {outcome} 30% of the time; below it, the model "
        "promises too much.",
        [drawing.guide([0, 1], [0, 1]), *traces],
        share_axis("Probability given" if is_binary else "Probability of the likeliest class"),
        share_axis(f"Share that {outcome}"),
    )
