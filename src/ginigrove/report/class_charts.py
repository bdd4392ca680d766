"""Figures for any number of classes: the confusion matrix and calibration."""

from collections.abc import Sequence

import numpy as np

from ginigrove.metrics.formulas import ratio
from ginigrove.metrics.results import Evaluation
from ginigrove.report import drawing
from ginigrove.report.content import Entry
from ginigrove.report.drawing import (
    Chart,
    colour_of,
    error_bars,
    figure,
    guide,
    line,
    literal,
    name_axis,
    share_axis,
)

_MOST_NUMBERED = 40
_NAME_CELLS = 22


def matrix_pixels(classes: int) -> int:
    """The side of the matrix figure, at which its names and counts can be read."""
    return 170 + (min(max(26 * classes, 200), 1040) if classes <= _MOST_NUMBERED else 800)


def matrix(evaluation: Evaluation) -> Chart:
    counts, labels = np.array(evaluation.matrix), evaluation.labels
    shares = np.nan_to_num(ratio(counts, counts.sum(axis=1, keepdims=True)))
    # The root lets a few mistakes show beside a full diagonal. Whole numbers keep the page small.
    shade = np.ceil(99 * np.sqrt(shares)).astype(int) * np.where(np.eye(len(labels)), 1, -1)
    cells = {
        "type": "heatmap",
        "z": shade.tolist(),
        "zmin": -99,
        "zmax": 99,
        "colorscale": [[0, drawing.MISSED], [0.5, "#f7f8fa"], [1, drawing.FOUND]],
        "showscale": False,
        "hoverinfo": "skip",
    }
    named = len(labels) <= _MOST_NUMBERED
    if named:
        names = [literal(label) for label in labels]
        cells |= {
            "text": [[f"{count:,}" if count else "" for count in row] for row in evaluation.matrix],
            "texttemplate": "%{text}",
            "textfont": {"size": 13 if len(labels) <= 8 else 10},
            "hovertext": [[f"Really {true}<br>called {c}" for c in names] for true in names],
            "hoverinfo": "text",
            "xgap": 1,
            "ygap": 1,
        }
    ticks = labels if named else ()
    return Chart(
        "What each class is taken for",
        "Each row is a true class, spread over what the model calls it: green on the diagonal is "
        "right, red is a mistake, and darker is a larger share of the row.",
        figure(
            [cells],
            name_axis(ticks, _NAME_CELLS, "What the model calls it", side="top"),
            name_axis(ticks, _NAME_CELLS, "What it really is", autorange="reversed"),
            height=matrix_pixels(len(labels)) - 60,
        ),
    )


def calibration(entries: Sequence[Entry]) -> Chart | None:
    traces = []
    for index, entry in enumerate(entries):
        if (bands := entry.scored.reliability) is None:
            continue
        hover = "%{customdata:,} rows given about %{x:.1%}: true for %{y:.1%}"
        trace = line(bands.promised, bands.observed, colour_of(index), hover, mode="lines+markers")
        trace["customdata"] = bands.rows.tolist()
        if len(entries) == 1:
            trace["error_y"] = error_bars(bands.observed, bands.low, bands.high, colour_of(index))
        else:
            trace["name"] = literal(entry.name, 24)
        traces.append(trace)
    if not traces:
        return None
    is_cut = entries[0].evaluation.positive is not None
    return Chart(
        "Can the probabilities be taken at their word?",
        f"On the dotted line, rows given 30% {'are real' if is_cut else 'are of that class'} 30% "
        "of the time; below it, the model promises too much.",
        figure(
            [guide([0, 1], [0, 1]), *traces],
            share_axis("Probability given" if is_cut else "Probability of the likeliest class"),
            share_axis("Share that are real" if is_cut else "Share that are of that class"),
        ),
    )
