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
from ginigrove.workflow.explain.effects import Effect, effect_of
from ginigrove.workflow.explain.features import Feature, Kind, column_numbers, features_of
from ginigrove.workflow.explain.samples import HeldOutSample, Sample, permutation_importances
from ginigrove.workflow.predict.predictor import Predictor

Importance = tuple[dict[str, Any], ...]

# msgspec holds a model file to these annotations.
Share = Annotated[float, Meta(ge=0, le=1 + 1e-9)]

_LEADING_COLUMNS, _MOST_EFFECTS = 6, 100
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
    oob_curve: OobCurve | None
    """Only for a lone forest with bags."""
    dependence: tuple[Dependence, ...]
    effects: tuple[Effect, ...] = ()
    """Only for the logistic learner."""


def diagnose(predictor: Predictor, sample: Sample, seed: int) -> tuple[Importance, Diagnostics]:
    """Each column's importances, the most important first, and the curves that a report draws."""
    blend, schema, threads = predictor.blend, predictor.schema, predictor.threads
    columns, features = column_numbers(schema), features_of(schema, blend.encoding)
    # Impurity says nothing of the other members, so only a lone forest or tree has Gini's.
    gini = corrected = np.full(len(schema.used), np.nan)
    if blend.lone_forest:
        gini = np.bincount(columns, predictor.forest.importances(threads))
    by_part, oob_curve = None, None
    if isinstance(sample, OutOfBagSample):
        trees = predictor.forest.trees
        by_part, permutation, margin = unbiased_importances(trees, sample, columns, seed, threads)
        corrected, oob_curve = np.bincount(columns, by_part), _oob_curve(predictor, sample)
        unmeasured = 0.0
    else:
        permutation, margin = permutation_importances(blend, sample, columns, seed)
        unmeasured = -np.inf
    ranking = np.lexsort((-np.nan_to_num(gini), -np.nan_to_num(permutation, nan=unmeasured)))
    is_used = gini > 0 if blend.lone_forest else np.nan_to_num(permutation) != 0
    kinds = [column.kind for column in schema.used]
    drawn = [column for column in ranking if kinds[column] != "text"]

    # A date is shown by the part of it that matters most.
    curves = []
    for column in filter(is_used.__getitem__, drawn[:_LEADING_COLUMNS]):
        parts = np.flatnonzero(columns == column).tolist()
        parts = parts if by_part is None else [max(parts, key=by_part.__getitem__)]
        found = _partial_dependence(predictor, sample, {part: features[part] for part in parts})
        curves += sorted(found, key=lambda curve: -np.ptp(curve.probabilities, axis=1).max())[:1]
    effects = []
    if blend.learner == blend.members[0].kind == "logistic":
        for part in (n for c in drawn[:_MOST_EFFECTS] for n in np.flatnonzero(columns == c)):
            effects.append(effect_of(predictor, features[part], int(part), sample))
    fields = {
        "column": schema.required,
        "gini": gini,
        "corrected_gini": corrected,
        "permutation": permutation,
        "permutation_low": permutation - margin,
        "permutation_high": permutation + margin,
    }
    lists = to_json(fields)
    importance = tuple({name: lists[name][column] for name in fields} for column in ranking)
    return importance, Diagnostics(oob_curve, tuple(curves), tuple(effects))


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
    predictor: Predictor, sample: Sample, features: dict[int, Feature]
) -> tuple[Dependence, ...]:
    """For each of `features`, by its column in the matrix.

    Each row is scored by what never saw it. Other trees remember its class, and flatten the curve.
    """
    few = sample.thinned(min(_MOST_ROWS, max(_MOST_CELLS // sample.matrix.n_columns, _FEWEST_ROWS)))
    if isinstance(few, OutOfBagSample):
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
        curves.append(
            Dependence(
                column=feature.column.name,
                name=feature.title,
                kind=feature.kind,
                values=tuple(map(feature.value, grid)),
                labels=tuple(map(feature.text, grid)),
                classes=tuple(label_text(predictor.classes[code]) for code in codes),
                probabilities=tuple(map(tuple, means[: len(grid), shown].T.tolist())),
                missing=tuple(means[-1, shown].tolist()) if len(tried) > len(grid) else None,
                levels_left_out=max(len(feature.levels) - len(grid), 0),
            )
        )
    return tuple(curves)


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


def _mean_probabilities(predictor: Predictor, few: Sample, column: int, tried: Scores) -> Scores:
    """Values by classes, or by the positive class alone."""
    n_rows, weights = len(few.labels), few.row_weights
    width, means = max(few.matrix.n_columns, len(predictor.classes)), []
    for some in blocks(len(tried), max(_MOST_CELLS // (n_rows * width), 1)):
        copies = few.take(np.repeat(np.arange(n_rows), len(tried[some])))
        copies.matrix.cells[:, column] = np.tile(tried[some], n_rows)
        if isinstance(copies, HeldOutSample):
            raw = copies.scores(predictor.blend)
        else:
            raw = copies.scores(predictor.forest.trees, predictor.threads)
        calibrated = predictor.calibrator.calibrated(predictor.calibrator.deciding(raw))
        means.append(np.average(calibrated.reshape(n_rows, len(tried[some]), -1), 0, weights))
    return np.concatenate(means)
