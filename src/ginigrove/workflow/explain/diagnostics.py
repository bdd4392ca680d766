"""The out-of-bag curve and partial dependence, which training works out and the model keeps."""

import itertools
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from ginigrove.evaluation.calibrator import Scores
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.metrics.sweep import roc_area, sweep_scores
from ginigrove.runtime.records import malformed
from ginigrove.runtime.spelling import label_text
from ginigrove.runtime.threads import blocks
from ginigrove.tables.columns.rare import rare_levels
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.explain.features import Feature, Kind, column_numbers, features_of
from ginigrove.workflow.explain.ranking import Ranking
from ginigrove.workflow.explain.samples import (
    DiagnosticSample,
    HeldOutSample,
)
from ginigrove.workflow.predict.predictor import Predictor

# msgspec holds a model file to these annotations.
Share = Annotated[float, Meta(ge=0, le=1 + 1e-9)]

_LEADING_COLUMNS, _CLASSES_SHOWN = 6, 5
_CURVE_POINTS, _CURVE_ROWS, _CURVE_CELLS = 20, 5_000, 600_000
# These four bound the work of partial dependence.
_MOST_ROWS, _FEWEST_ROWS = 200, 20
_MOST_CELLS = 1_000_000
_POINTS = 12
_OUTER_SHARE = 0.01  # This share of the rows lies beyond each end of a grid.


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
    """The mean calibrated probability when one column is set to each of a few values."""

    column: str
    name: str
    """The column's name with its unit, or with the part of a date."""
    kind: Kind
    values: tuple[float, ...]
    labels: tuple[str, ...]
    classes: tuple[str, ...]
    missing: tuple[Share, ...] | None
    """Each class's probability for a missing cell. It is None if no cell was missing."""
    levels_left_out: int
    probabilities: tuple[tuple[Share, ...], ...]
    """They are classes by values."""

    def __post_init__(self) -> None:
        by_value = {len(self.values), len(self.labels), *map(len, self.probabilities)}
        by_class = {len(self.classes), len(self.missing or self.classes), len(self.probabilities)}
        if len(by_value) > 1 or len(by_class) > 1 or not (self.values and self.classes):
            raise malformed("dependence", "has lists that are empty or of different lengths")

    def without(self, levels: set[str]) -> "Dependence | None":
        """Return the curve without these levels, or None if it has no others."""
        is_kept = [label not in levels for label in self.labels]
        if not any(is_kept):
            return None
        return replace(
            self,
            values=tuple(itertools.compress(self.values, is_kept)),
            labels=tuple(itertools.compress(self.labels, is_kept)),
            probabilities=tuple(tuple(itertools.compress(p, is_kept)) for p in self.probabilities),
            levels_left_out=self.levels_left_out + is_kept.count(False),
        )


@dataclass(frozen=True)
class Diagnostics:
    oob_curve: OobCurve | None
    """The curve is None unless the model is a lone forest with bags."""
    dependence: tuple[Dependence, ...]

    def without_rare_levels(self, schema: Schema) -> "Diagnostics":
        """The same curves without their rare levels. A curve that has no other level is dropped."""
        columns = {column.name: column for column in schema.used}
        dependence = (own.without(rare_levels(columns[own.column])) for own in self.dependence)
        return Diagnostics(self.oob_curve, tuple(filter(None, dependence)))


def diagnose(predictor: Predictor, sample: DiagnosticSample, ranking: Ranking) -> Diagnostics:
    """Work out the curves that a report draws, for the columns that matter most."""
    blend, schema, by_feature = predictor.blend, predictor.schema, ranking.by_feature
    columns, features = column_numbers(schema), features_of(schema, blend.encoding)
    kinds = [column.kind for column in schema.used]
    drawn = [column for column in ranking.order if kinds[column] != "text"]

    # A date is shown by the part of it that matters most.
    curves = []
    for column in filter(ranking.is_used.__getitem__, drawn[:_LEADING_COLUMNS]):
        parts = np.flatnonzero(columns == column).tolist()
        parts = parts if by_feature is None else [max(parts, key=by_feature.__getitem__)]
        found = _partial_dependence(predictor, sample, {part: features[part] for part in parts})
        curves += sorted(found, key=lambda curve: -np.ptp(curve.probabilities, axis=1).max())[:1]
    oob_curve = _oob_curve(predictor, sample) if isinstance(sample, OutOfBagSample) else None
    return Diagnostics(oob_curve, tuple(curves))


def _oob_curve(predictor: Predictor, sample: OutOfBagSample) -> OobCurve:
    """Score the first trees out of bag, at each of a growing number of trees."""
    trees, positive = predictor.forest.trees, predictor.calibrator.positive
    width = max(sample.n_classes, sample.matrix.n_columns)
    sample = sample.thinned(min(_CURVE_ROWS, max(_CURVE_CELLS // width, 100)))
    # The points are closer together at first, where the score still moves.
    steps = np.linspace(0, 1, _CURVE_POINTS + 1) ** 2 * trees.n_trees
    sums, points = np.zeros((len(sample.labels), sample.n_classes)), {}
    for start, end in itertools.pairwise(np.unique(np.ceil(steps).astype(int)).tolist()):
        some = slice(start, end)
        part = TreePredictor(trees.subset(some), sample.n_classes)
        means = part.probabilities(sample.matrix, predictor.threads, sample.in_bag[some])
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
    predictor: Predictor, sample: DiagnosticSample, features: dict[int, Feature]
) -> tuple[Dependence, ...]:
    """Return the partial dependence on each of `features`, whose keys are columns of the matrix.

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
    """Choose the values to try: all that occur, or the commonest levels, or even quantiles."""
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
    predictor: Predictor, few: DiagnosticSample, column: int, tried: Scores
) -> Scores:
    """Return the mean probabilities with `column` set to each value, as values by classes.

    With a positive class, only that class is given.
    """
    n_rows, weights = len(few.labels), few.row_weights
    width, means = max(few.matrix.n_columns, len(predictor.classes)), []
    for some in blocks(len(tried), max(_MOST_CELLS // (n_rows * width), 1)):
        copies = few.take(np.repeat(np.arange(n_rows), len(tried[some])))
        copies.matrix.cells[:, column] = np.tile(tried[some], n_rows)
        if isinstance(copies, HeldOutSample):
            raw = copies.scores(predictor.blend)
        else:
            forest = predictor.forest
            raw = forest.predictor.probabilities(copies.matrix, predictor.threads, copies.in_bag)
        calibrated = predictor.calibrator.calibrated(predictor.calibrator.deciding(raw))
        means.append(np.average(calibrated.reshape(n_rows, len(tried[some]), -1), 0, weights))
    return np.concatenate(means)
