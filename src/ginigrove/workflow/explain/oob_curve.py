"""The out-of-bag score as trees are added, which shows whether more of them would help."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.calibrator import Scores
from ginigrove.forest.explain.sample import OutOfBagSample
from ginigrove.metrics.sweep import roc_area, sweep_scores
from ginigrove.runtime.records import malformed
from ginigrove.workflow.predict.predictor import Predictor

_POINTS = 30
_MOST_ROWS = 5_000
_MOST_CELLS = 600_000


@dataclass(frozen=True)
class OobCurve:
    metric: str
    """`roc_auc`, or `balanced_accuracy` with no positive class."""
    trees: tuple[int, ...]
    scores: tuple[float, ...]
    rows: int

    def __post_init__(self) -> None:
        if len(self.trees) != len(self.scores):
            raise malformed("oob_curve", "has lists of different lengths")


def oob_curve(predictor: Predictor, sample: OutOfBagSample) -> OobCurve:
    """At each point, over the rows that some tree so far has left out."""
    trees, positive = predictor.forest.trees, predictor.calibrator.positive
    width = max(sample.n_classes, sample.matrix.n_columns)
    sample = sample.thinned(min(_MOST_ROWS, max(_MOST_CELLS // width, 100)))
    # Closer together at first, where the score still moves.
    steps = np.linspace(0, 1, _POINTS + 1) ** 2 * trees.n_trees
    sums, points = np.zeros((len(sample.labels), sample.n_classes)), {}
    for start, end in itertools.pairwise(np.unique(np.ceil(steps).astype(int)).tolist()):
        some = slice(start, end)
        means = sample.scores(trees, predictor.threads, some)
        voters = sample.voters(some)[:, None]
        sums += np.where(voters > 0, means, 0) * voters
        if not np.isnan(score := _score(sums, sample, positive)):
            points[end] = score
    metric = "balanced_accuracy" if positive is None else "roc_auc"
    return OobCurve(metric, tuple(points), tuple(points.values()), len(sample.labels))


def _score(sums: Scores, sample: OutOfBagSample, positive: int | None) -> float:
    voters = np.rint(sums.sum(axis=1))
    scored = voters > 0
    labels = sample.labels[scored]
    if not len(labels):
        return np.nan
    if positive is None:
        return _mean_recall(labels, sums.argmax(axis=1)[scored])
    # Rounding restores the ties that adding up means has broken.
    scores = (sums[scored, positive] / voters[scored]).round(12)
    sweep = sweep_scores(labels == positive, scores, sample.row_weights[scored])
    return float(roc_area(sweep.tp, sweep.fp))


def _mean_recall(labels: NDArray[np.int32], predicted: NDArray[np.intp]) -> float:
    counts, right = np.bincount(labels), np.bincount(labels, predicted == labels)
    return float(np.mean(right[counts > 0] / counts[counts > 0]))
