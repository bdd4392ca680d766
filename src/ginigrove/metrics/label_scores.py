"""Functions of predicted labels, with scikit-learn's names, arguments and defaults."""

import math
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.metrics import formulas
from ginigrove.metrics.confusion import as_beta, count_flags
from ginigrove.metrics.docstrings import documented
from ginigrove.metrics.formulas import Counts, against_the_rest, rate, ratio, why_undefined
from ginigrove.metrics.inputs import Array, as_weights, check_choice, rescaled
from ginigrove.metrics.labels import EncodedLabels, count_matrix, encode_pair, label_list, listing
from ginigrove.runtime.errors import InputError

Labels = Iterable[Any] | None


@documented("ndarray", normalize=("{'true', 'pred', 'all', None}", "Divide by these totals."))
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: Labels = None,
    sample_weight: ArrayLike | None = None,
    normalize: str | None = None,
) -> Array:
    """Count rows by true class (down) and predicted class (across).

    Matrices that were made with the same `labels` can be added across chunks.

    Examples
    --------
    >>> confusion_matrix([0, 1, 1, 1], [0, 1, 0, 1]).tolist()
    [[1, 0], [1, 2]]
    """
    check_choice(normalize, "normalize", ("true", "pred", "all", None))
    truth, predicted = encode_pair(y_true, y_pred)
    weights = as_weights(sample_weight, len(truth.codes))
    chosen = truth.labels if labels is None else label_list(labels, "labels")
    if not set(chosen) & set(truth.labels):
        raise InputError(f"None of the labels occurs. Choose from {listing(truth.labels)}.")
    codes = truth.recode(chosen).codes, predicted.recode(chosen).codes
    matrix = count_matrix(*codes, len(chosen) + 1, weights)[:-1, :-1]
    if normalize is None:
        return matrix
    axis = {"true": 1, "pred": 0, "all": None}[normalize]
    return np.nan_to_num(ratio(matrix, matrix.sum(axis=axis, keepdims=True)))


@documented("float")
def accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of rows whose predicted label is the true one.

    Examples
    --------
    >>> accuracy_score([0, 1, 1, 1], [0, 1, 0, 1])
    0.75
    """
    counts = class_counts(*encode_pair(y_true, y_pred), sample_weight)
    return float(counts.tp.sum() / ((counts.tp + counts.fn).sum() if normalize else 1))


@documented("float")
def balanced_accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    adjusted: bool = False,
) -> float:
    """The mean recall of the classes that occur in `y_true`.

    Examples
    --------
    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    recalls = rate("recall", class_counts(*encode_pair(y_true, y_pred), sample_weight))
    recalls = recalls[~np.isnan(recalls)]
    chance = 1 / len(recalls) if adjusted else 0.0
    return float(ratio(recalls.mean() - chance, 1 - chance))


@documented("float")
def matthews_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Matthews' correlation of true and predicted labels, from -1 to 1; 0 where undefined.

    Examples
    --------
    >>> matthews_corrcoef([0, 0, 1, 1], [1, 1, 0, 0])
    -1.0
    """
    counts = class_counts(*encode_pair(y_true, y_pred), sample_weight)
    return float(np.nan_to_num(formulas.class_mcc(counts.rescaled())))


@documented("float")
def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: Labels = None,
    weights: str | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = math.nan,
) -> float:
    """Cohen's kappa: the agreement of two raters beyond chance, which is 0.

    Examples
    --------
    >>> cohen_kappa_score([0, 1, 1, 1], [0, 1, 0, 1])
    0.5
    """
    check_choice(weights, "weights", ("linear", "quadratic", None))
    seen = rescaled(1.0 * confusion_matrix(y1, y2, labels=labels, sample_weight=sample_weight))
    distance = np.abs(np.subtract.outer(range(len(seen)), range(len(seen))))
    penalty = distance > 0 if weights is None else distance ** (1 if weights == "linear" else 2)
    by_chance = (penalty * np.outer(seen.sum(axis=1), seen.sum(axis=0))).sum()
    if not by_chance:
        message = "kappa is undefined: chance alone would give full agreement."
        warnings.warn(message, stacklevel=2)
        return replace_undefined_by
    return float(1 - (penalty * seen).sum() * seen.sum() / by_chance)


@documented("float, or ndarray of shape (n_classes,) with average=None")
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: Labels = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of flagged rows that are positive: tp / (tp + fp).

    Examples
    --------
    >>> precision_score([0, 1, 0, 0], [0, 1, 1, 0])
    0.5
    """
    counts = chosen_counts(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averaged("precision", partial(rate, "precision"), counts, average, zero_division)


@documented("float, or ndarray of shape (n_classes,) with average=None")
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: Labels = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The share of positive rows that are flagged: tp / (tp + fn).

    Examples
    --------
    >>> recall_score([0, 1, 1, 0], [0, 1, 0, 0])
    0.5
    """
    counts = chosen_counts(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averaged("recall", partial(rate, "recall"), counts, average, zero_division)


@documented("float, or ndarray of shape (n_classes,) with average=None")
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: Labels = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The harmonic mean of precision and recall.

    Examples
    --------
    >>> f1_score(["a", "b", "c", "c"], ["a", "c", "c", "c"], average="macro")
    0.6
    """
    counts = chosen_counts(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averaged("f1", formulas.fbeta, counts, average, zero_division)


@documented("float, or ndarray of shape (n_classes,) with average=None")
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: Labels = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: str | float = "warn",
) -> Any:
    """The weighted harmonic mean of precision and recall.

    Examples
    --------
    >>> fbeta_score([1, 0, 0, 0], [1, 1, 1, 1], beta=2)
    0.625
    """
    counts = chosen_counts(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averaged("fbeta", fbeta_formula(beta), counts, average, zero_division)


def fbeta_formula(beta: float) -> Callable[[Counts], Array]:
    if as_beta(beta).ndim:
        raise InputError("beta must be one number here. ConfusionMatrix.fbeta takes an array.")
    return partial(formulas.fbeta, beta=beta)


def chosen_counts(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    labels: Labels,
    pos_label: Any,
    average: str | None,
    sample_weight: ArrayLike | None,
) -> Counts:
    """Return the counts of each class that enters the average, against the other classes."""
    check_choice(average, "average", ("binary", "macro", "micro", "weighted", None))
    truth, predicted = encode_pair(y_true, y_pred)
    found = truth.labels
    if average == "binary":
        if len(found) > 2:
            raise InputError(
                f"There are {len(found):,} classes, but average='binary'. "
                "Choose from 'macro', 'micro', 'weighted', None."
            )
        if len(found) == 2 and pos_label not in found:
            raise InputError(
                f"pos_label={pos_label!r} does not occur. Choose from {listing(found)}."
            )
        weights = as_weights(sample_weight, len(truth.codes))
        cells = count_flags(truth.rows_of(pos_label), predicted.rows_of(pos_label), weights)
        return Counts(*np.array(cells, dtype=np.float64)[:, None])
    if labels is None:
        return class_counts(truth, predicted, sample_weight)
    chosen = label_list(labels, "labels")
    return class_counts(truth.recode(chosen), predicted.recode(chosen), sample_weight)


def class_counts(
    truth: EncodedLabels, predicted: EncodedLabels, sample_weight: ArrayLike | None
) -> Counts:
    """Count each class against the rest, from the margins alone and with no square matrix."""
    weights, size = as_weights(sample_weight, len(truth.codes)), len(truth.labels)
    # The extra slot takes mistakes in the first tally, and unchosen labels in all three.
    hits = np.where(truth.codes == predicted.codes, truth.codes, np.intp(size))
    margins = (
        np.bincount(codes, weights, size + 1) for codes in (hits, truth.codes, predicted.codes)
    )
    return against_the_rest(*margins).at(slice(size))


def averaged(
    name: str,
    formula: Callable[[Counts], Array],
    counts: Counts,
    average: str | None,
    zero_division: str | float,
) -> Any:
    if zero_division == zero_division:  # NaN is a valid choice, though equal to none.
        check_choice(zero_division, "zero_division", ("warn", 0, 1, math.nan))
    if average == "micro":
        counts = Counts(*(cell.sum(keepdims=True) for cell in counts))
    values = formula(counts)
    undefined = np.isnan(values)
    if zero_division == "warn" and undefined.any():
        reason = why_undefined(name, counts.at(undefined.argmax()))
        whose = "" if len(values) == 1 else f" for {undefined.sum()} of {len(values)} classes"
        message = f"{name} is undefined{whose}, as {reason}, and counts as 0. See zero_division."
        warnings.warn(message, stacklevel=3)
    values[undefined] = 0.0 if zero_division == "warn" else zero_division
    if average is None:
        return values
    kept = ~np.isnan(values)
    support = (counts.tp + counts.fn)[kept]
    weights = support if average == "weighted" and support.any() else np.ones(len(support))
    return float(ratio((values[kept] * weights).sum(), weights.sum()))
