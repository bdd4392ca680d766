"""Curves and their areas, with scikit-learn's names, arguments and defaults."""

import math
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.metrics.docstrings import documented
from ginigrove.metrics.formulas import ratio
from ginigrove.metrics.inputs import Array, check_choice
from ginigrove.metrics.labels import (
    EncodedLabels,
    by_columns,
    check_two_classes,
    encode_scored,
    positive_rows,
)
from ginigrove.metrics.sweep import (
    Sweep,
    average_precision,
    corners,
    roc_area,
    roc_area_of_rows,
    sweep_scores,
)
from ginigrove.runtime.errors import InputError

Area = Callable[[Array, Array, Array | None], float]
_AVERAGES = ("macro", "micro", "weighted", None)


@documented("fpr, tpr, thresholds : ndarray")
def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """Return false and true positive rates, and falling thresholds that begin at infinity.

    Examples
    --------
    >>> roc_curve([0, 1], [0.2, 0.7])
    (array([0., 0., 1.]), array([0., 1., 1.]), array([inf, 0.7, 0.2]))
    """
    scores, tp, fp = _sweep(y_true, y_score, pos_label, sample_weight)
    kept = np.ones(len(tp), dtype=bool)
    if drop_intermediate:
        kept[2:-1] = (np.diff(tp[1:], 2) != 0) | (np.diff(fp[1:], 2) != 0)
    if not (tp[-1] and fp[-1]):
        warnings.warn("The ROC curve is undefined: y_true holds one class.", stacklevel=2)
    return ratio(fp[kept], fp[-1]), ratio(tp[kept], tp[-1]), np.append(np.inf, scores)[kept]


@documented("precision, recall, thresholds : ndarray")
def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Return precisions, recalls and rising thresholds. The last point, (1, 0), has no threshold.

    Examples
    --------
    >>> precision_recall_curve([0, 1], [0.2, 0.7])
    (array([0.5, 1. , 1. ]), array([1., 1., 0.]), array([0.2, 0.7]))
    """
    sweep = _sweep(y_true, y_score, pos_label, sample_weight)
    cuts = np.union1d(corners(sweep)[1:], 1) if drop_intermediate else np.arange(1, len(sweep.tp))
    cuts = cuts[::-1]
    tp, fp = sweep.tp[cuts], sweep.fp[cuts]
    if not tp[0]:
        warnings.warn("Recall is undefined, as no row is positive, and counts as 1.", stacklevel=2)
    recall = np.nan_to_num(ratio(tp, tp[0]), nan=1.0)
    return np.append(tp / (tp + fp), 1.0), np.append(recall, 0.0), sweep.scores[cuts - 1]


@documented("float, or ndarray of shape (n_classes,) with average=None")
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Iterable[Any] | None = None,
) -> Any:
    """The chance that a positive outranks a negative. Of two labels, the greater is positive.

    Examples
    --------
    >>> roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    check_choice(average, "average", _AVERAGES)
    check_choice(multi_class, "multi_class", ("raise", "ovr", "ovo"))
    if max_fpr is not None and not 0 < max_fpr <= 1:
        raise InputError(f"max_fpr is {max_fpr!r}. Give a rate above 0 and at most 1.")
    truth, scores, weights = encode_scored(y_true, y_score, sample_weight, "y_score")
    if scores.ndim == 1:
        check_two_classes(truth, "y_score")
        area = _roc_area(truth.rows_of(truth.labels[-1]), scores, weights, max_fpr)
    elif multi_class == "raise" or max_fpr not in (None, 1):
        raise InputError(
            "y_score has several columns. Give the positive class's only, or set multi_class to "
            "'ovr' or 'ovo', without max_fpr."
        )
    elif multi_class == "ovr":
        area = _each_class(_roc_area, by_columns(truth, scores, labels), scores, weights, average)
    else:
        check_choice(average, "With multi_class='ovo', average", ("macro", "weighted"))
        area = _each_pair(by_columns(truth, scores, labels), scores, weights, average)
    if np.isnan(area).any():
        warnings.warn("ROC AUC is undefined: a class has no rows in y_true.", stacklevel=2)
    return area


@documented("float, or ndarray of shape (n_classes,) with average=None")
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """The mean, over positive rows, of the precision at each one's score.

    Examples
    --------
    >>> average_precision_score([0, 1, 0, 1], [0.1, 0.2, 0.4, 0.8])
    0.8333...
    """
    check_choice(average, "average", _AVERAGES)
    truth, scores, weights = encode_scored(y_true, y_score, sample_weight, "y_score")
    if scores.ndim == 2:
        return _each_class(_precision_area, by_columns(truth, scores), scores, weights, average)
    check_two_classes(truth, "y_score")
    return _precision_area(positive_rows(truth, pos_label), scores, weights)


def _sweep(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Any, sample_weight: ArrayLike | None
) -> Sweep:
    truth, scores, weights = encode_scored(y_true, y_score, sample_weight, "y_score")
    if scores.ndim != 1:
        raise InputError(f"y_score has {scores.shape[1]} columns. Give the positive class's only.")
    return sweep_scores(positive_rows(truth, pos_label), scores, weights)


def _roc_area(
    is_positive: Array, scores: Array, weights: Array | None, max_fpr: float | None = None
) -> float:
    if weights is None and max_fpr is None:
        return roc_area_of_rows(is_positive, scores)
    sweep = sweep_scores(is_positive, scores, weights)
    if not sweep.has_both_classes():
        return math.nan
    if max_fpr is None or max_fpr == 1:
        return float(roc_area(sweep.tp, sweep.fp))
    fpr, tpr = sweep.fp / sweep.fp[-1], sweep.tp / sweep.tp[-1]
    stop = np.searchsorted(fpr, max_fpr, side="right")
    last = np.interp(max_fpr, fpr[stop - 1 : stop + 1], tpr[stop - 1 : stop + 1])
    area = np.trapezoid(np.append(tpr[:stop], last), np.append(fpr[:stop], max_fpr))
    # McClish's scale: 0.5 for chance and 1 for a perfect ranking.
    by_chance = max_fpr**2 / 2
    return float((1 + (area - by_chance) / (max_fpr - by_chance)) / 2)


def _precision_area(is_positive: Array, scores: Array, weights: Array | None) -> float:
    sweep = sweep_scores(is_positive, scores, weights)
    if not sweep.tp[-1]:
        message = "Average precision is undefined, as no row is positive, and counts as 0."
        warnings.warn(message, stacklevel=3)
        return 0.0
    kept = corners(sweep)
    return float(average_precision(sweep.tp[kept], sweep.fp[kept]))


def _each_class(
    area: Area, truth: EncodedLabels, scores: Array, weights: Array | None, average: str | None
) -> Any:
    codes = np.arange(len(truth.labels))
    if average == "micro":
        repeated = None if weights is None else np.repeat(weights, len(codes))
        return area((truth.codes[:, None] == codes).ravel(), scores.ravel(), repeated)
    areas = np.array([area(truth.codes == code, scores[:, code], weights) for code in codes])
    if average != "weighted":
        return areas if average is None else float(areas.mean())
    support = np.bincount(truth.codes, weights, len(codes))
    return float(np.average(areas[support > 0], weights=support[support > 0]))


def _each_pair(
    truth: EncodedLabels, scores: Array, weights: Array | None, average: str | None
) -> float:
    members = {code: np.flatnonzero(truth.codes == code) for code in np.unique(truth.codes)}
    areas, sizes = [], []
    for pair in combinations(members, 2):
        rows = np.concatenate([members[code] for code in pair])
        area = partial(_roc_area, weights=None if weights is None else weights[rows])
        areas.append(np.mean([area(truth.codes[rows] == c, scores[rows, c]) for c in pair]))
        sizes.append(len(rows) if weights is None else weights[rows].sum())
    if not areas:
        return math.nan
    return float(np.average(areas, weights=sizes if average == "weighted" else None))
