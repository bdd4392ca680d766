"""Importances, the out-of-bag curve and partial dependence: made in training, kept in the model."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from ginigrove.evaluation.calibrator import Scores
from ginigrove.forest.explain.permutation import unbiased_importances
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.metrics.sweep import roc_area, sweep_scores
from ginigrove.runtime.records import malformed, to_json
from ginigrove.runtime.spelling import label_text
from ginigrove.runtime.threads import blocks
from ginigrove.workflow.explain.features import Feature, column_numbers, features_of
from ginigrove.workflow.predict.predictor import Predictor

Importance = tuple[dict[str, Any], ...]

# msgspec holds a model file to these annotations.
Share = Annotated[float, Meta(ge=0, le=1 + 1e-9)]
Kind = Literal["number", "date", "category"]

_LEADING_COLUMNS = 6
_CURVE_POINTS, _CURVE_ROWS, _CURVE_CELLS = 30, 5_000, 600_000
# Of partial dependence:
_MOST_ROWS, _FEWEST_ROWS = 200, 20
_MOST_CELLS = 1_000_000
_POINTS = 12
_OUTER_SHARE = 0.01  # of the rows lie beyond each end of a grid
_CLASSES_SHOWN = 5


@dataclass(frozen=True)
class OobCurve:
    """The out-of-bag score as trees are added, which shows whether more of them would help."""

    metric: Literal["roc_auc", "balanced_accuracy"]
    trees: tuple[Annotated[int, Meta(gt=0, lt=2**31)], ...]
    scores: tuple[Share, ...]
    rows: int

    def __post_init__(self) -> None:
        if len(self.trees) != len(self.scores):
            raise malformed("oob_curve", "has lists of different lengths")


@dataclass(frozen=True)
class Dependence:
    """The mean probability when one column is set to each of a few values."""

    column: str
    name: str
    """With its unit, or the part of a date."""
    kind: Kind
    values: tuple[float, ...]
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    probabilities: tuple[tuple[Share, ...], ...]
    """Calibrated; classes by values."""
    missing: tuple[Share, ...] | None
    """By class, when the cell is missing. None if the column had no missing cells."""
    levels_left_out: int

    def __post_init__(self) -> None:
        by_value = {len(self.values), len(self.labels), *map(len, self.probabilities)}
        by_class = {len(self.classes), len(self.probabilities), len(self.missing or self.classes)}
        if len(by_value) > 1 or len(by_class) > 1 or not (self.values and self.classes):
            raise malformed("dependence", "has lists that are empty or of different lengths")


@dataclass(frozen=True)
class Diagnostics:
    oob_curve: OobCurve
    dependence: tuple[Dependence, ...]


def diagnose(
    predictor: Predictor, sample: OutOfBagSample, seed: int
) -> tuple[Importance, Diagnostics]:
    """Each column's importances, the most important first, and the curves that a report draws."""
    forest, schema, threads = predictor.forest, predictor.schema, predictor.threads
    columns = column_numbers(schema)
    found = unbiased_importances(forest.trees, sample, columns, seed, threads)
    gini = np.bincount(columns, forest.importances(threads))
    ranking = np.lexsort((-gini, -np.nan_to_num(found.permutation)))

    # A date is shown by the part of it that matters most.
    leading = [
        max(np.flatnonzero(columns == column).tolist(), key=found.corrected_gini.__getitem__)
        for column in ranking[:_LEADING_COLUMNS]
        if gini[column] > 0
    ]
    features = features_of(schema, forest.encoding)
    curves = _partial_dependence(predictor, sample, {place: features[place] for place in leading})
    fields = {
        "column": schema.required,
        "gini": gini,
        "corrected_gini": np.bincount(columns, found.corrected_gini),
        "permutation": found.permutation,
        "permutation_low": found.permutation - found.margin,
        "permutation_high": found.permutation + found.margin,
    }
    lists = to_json(fields)
    importance = tuple({name: lists[name][column] for name in fields} for column in ranking)
    return importance, Diagnostics(_oob_curve(predictor, sample), curves)


def _oob_curve(predictor: Predictor, sample: OutOfBagSample) -> OobCurve:
    """At each point, over the rows that some tree so far has left out."""
    trees, positive = predictor.forest.trees, predictor.calibrator.positive
    width = max(sample.n_classes, sample.matrix.n_columns)
    sample = sample.thinned(min(_CURVE_ROWS, max(_CURVE_CELLS // width, 100)))
    # Closer together at first, where the score still moves.
    steps = np.linspace(0, 1, _CURVE_POINTS + 1) ** 2 * trees.n_trees
    sums, points = np.zeros((len(sample.labels), sample.n_classes)), {}
    for start, end in itertools.pairwise(np.unique(np.ceil(steps).astype(int)).tolist()):
        some = slice(start, end)
        means = sample.scores(trees, predictor.threads, some)
        voters = sample.voters(some)[:, None]
        sums += np.where(voters > 0, means, 0) * voters
        if not np.isnan(score := _oob_score(sums, sample, positive)):
            points[end] = score
    metric: Any = "balanced_accuracy" if positive is None else "roc_auc"
    return OobCurve(metric, tuple(points), tuple(points.values()), len(sample.labels))


def _oob_score(sums: Scores, sample: OutOfBagSample, positive: int | None) -> float:
    voters = np.rint(sums.sum(axis=1))
    scored = voters > 0
    labels = sample.labels[scored]
    if not len(labels):
        return np.nan
    if positive is None:
        counts, right = np.bincount(labels), np.bincount(labels, sums.argmax(1)[scored] == labels)
        return float(np.mean(right[counts > 0] / counts[counts > 0]))
    # Rounding restores the ties that adding up means has broken.
    scores = (sums[scored, positive] / voters[scored]).round(12)
    sweep = sweep_scores(labels == positive, scores, sample.row_weights[scored])
    return float(roc_area(sweep.tp, sweep.fp))


def _partial_dependence(
    predictor: Predictor, sample: OutOfBagSample, features: dict[int, Feature]
) -> tuple[Dependence, ...]:
    """For each of `features`, by its column in the matrix.

    Each row is scored out of bag. The other trees remember its class, and would flatten the curve.
    """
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


def _kind(feature: Feature) -> Kind:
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
