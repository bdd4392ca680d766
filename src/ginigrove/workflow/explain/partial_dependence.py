"""The mean probability when one column is set to each of a few values.

Each row is scored by the trees that never saw it. The others remember its class, and would flatten
the curve.
"""

from dataclasses import dataclass

import numpy as np

from ginigrove.evaluation.calibrator import Scores
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.runtime.records import malformed
from ginigrove.runtime.spelling import label_text
from ginigrove.runtime.threads import blocks
from ginigrove.workflow.explain.features import Feature
from ginigrove.workflow.predict.predictor import Predictor

_MOST_ROWS, _FEWEST_ROWS = 200, 20
_MOST_CELLS = 1_000_000
_POINTS = 12
_OUTER_SHARE = 0.01  # of the rows lie beyond each end of a grid
_CLASSES_SHOWN = 5


@dataclass(frozen=True)
class Dependence:
    column: str
    name: str
    """With its unit, or the part of a date."""
    kind: str
    """`number`, `date` or `category`."""
    values: tuple[float, ...]
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    probabilities: tuple[tuple[float, ...], ...]
    """Calibrated; classes by values."""
    missing: tuple[float, ...] | None
    """By class, when the cell is missing. None if the column had no missing cells."""
    levels_left_out: int

    def __post_init__(self) -> None:
        by_value = {len(self.values), len(self.labels), *map(len, self.probabilities)}
        by_class = {len(self.classes), len(self.probabilities), len(self.missing or self.classes)}
        if len(by_value) > 1 or len(by_class) > 1:
            raise malformed("dependence", "has lists of different lengths")


def partial_dependence(
    predictor: Predictor, sample: OutOfBagSample, features: dict[int, Feature]
) -> tuple[Dependence, ...]:
    """For each of `features`, by its column in the matrix."""
    few = sample.thinned(min(_MOST_ROWS, max(_MOST_CELLS // sample.matrix.n_columns, _FEWEST_ROWS)))
    few = few.take(np.flatnonzero(few.voters()))
    if not len(few.labels):
        return ()
    curves, positive = [], predictor.calibrator.positive
    for column, feature in features.items():
        cells = sample.matrix.cells[:, column]
        grid = _grid(cells, sample.row_weights, bool(feature.levels))
        tried = np.append(grid, np.nan) if np.isnan(cells).any() else grid
        means = _mean_probabilities(predictor, few, column, tried)
        shown = np.argsort(-np.ptp(means, axis=0), kind="stable")[:_CLASSES_SHOWN]
        codes = shown if positive is None else [positive]
        unit = feature.column.unit
        curves.append(
            Dependence(
                column=feature.column.name,
                name=f"{feature.name} ({unit})" if unit else feature.name,
                kind=_kind(feature),
                values=tuple(map(feature.value, grid)),
                labels=tuple(map(feature.text, grid)),
                classes=tuple(label_text(predictor.classes[code]) for code in codes),
                probabilities=tuple(map(tuple, means[: len(grid), shown].T.tolist())),
                missing=tuple(means[-1, shown].tolist()) if len(tried) > len(grid) else None,
                levels_left_out=max(len(feature.levels) - len(grid), 0),
            )
        )
    return tuple(curves)


def _kind(feature: Feature) -> str:
    if feature.levels or feature.part in ("month", "weekday"):
        return "category"
    return "date" if feature.part == "date" else "number"


def _grid(cells: Scores, weights: Scores, is_category: bool) -> Scores:
    """Values that occur: all of them, or the commonest levels, or evenly spaced quantiles."""
    present = ~np.isnan(cells)
    values, places = np.unique(cells[present], return_inverse=True)
    if len(values) <= _POINTS:
        return values
    weights = np.bincount(places, weights[present]).astype(float)
    if is_category:
        return np.sort(values[np.argsort(-weights, kind="stable")[:_POINTS]])
    # A value that most rows share, such as 0, would otherwise take most of the points.
    ends = np.cumsum(np.minimum(weights, np.sort(weights)[:-1].sum() / (_POINTS / 2)))
    shares = np.linspace(_OUTER_SHARE, 1 - _OUTER_SHARE, _POINTS)
    return np.unique(values[ends.searchsorted(shares * ends[-1])])


def _mean_probabilities(
    predictor: Predictor, few: OutOfBagSample, column: int, tried: Scores
) -> Scores:
    """Values by classes, or by the positive class alone."""
    n_rows, weights = len(few.labels), few.row_weights
    width, means = max(few.matrix.n_columns, few.n_classes), []
    for some in blocks(len(tried), max(_MOST_CELLS // (n_rows * width), 1)):
        copies = few.take(np.repeat(np.arange(n_rows), len(tried[some])))
        copies.matrix.cells[:, column] = np.tile(tried[some], n_rows)
        raw = copies.scores(predictor.forest.trees, predictor.threads)
        calibrated = predictor.calibrator.calibrated(predictor.calibrator.deciding(raw))
        means.append(np.average(calibrated.reshape(n_rows, len(tried[some]), -1), 0, weights))
    return np.concatenate(means)
