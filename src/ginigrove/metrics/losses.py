"""Losses of probabilities, with scikit-learn's names, arguments and defaults."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.metrics.docstrings import documented
from ginigrove.metrics.inputs import Array, check_choice, check_probabilities
from ginigrove.metrics.labels import by_columns, check_two_classes, encode_scored, positive_rows


@documented("float")
def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: Iterable[Any] | None = None,
) -> float:
    """The mean of minus the log of the true class's probability.

    A lone column holds the probabilities of the greater label.

    Examples
    --------
    >>> log_loss([0, 1], [0.5, 0.5])
    0.6931...
    """
    truth, probabilities, weights = encode_scored(y_true, y_proba, sample_weight, "y_proba")
    _check_distribution(probabilities)
    if probabilities.ndim == 1:
        probabilities = np.column_stack((1 - probabilities, probabilities))
    codes = by_columns(truth, probabilities, labels).codes
    of_truth = probabilities[np.arange(len(codes)), codes]
    # A 0 means "less than this type can tell", so the clip follows the caller's type.
    given = np.asarray(y_proba).dtype
    tiny = float(np.finfo(given if given.kind == "f" else np.float64).eps)
    losses = -np.log(np.clip(of_truth, tiny, 1 - tiny))
    if normalize:
        return float(np.average(losses, weights=weights))
    return float((losses if weights is None else losses * weights).sum())


@documented("float")
def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    labels: Iterable[Any] | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared error of probabilities, summed over classes and halved for two.

    Examples
    --------
    >>> brier_score_loss([0, 1], [0.5, 1.0])
    0.125
    """
    check_choice(scale_by_half, "scale_by_half", ("auto", True, False))
    truth, probabilities, weights = encode_scored(y_true, y_proba, sample_weight, "y_proba")
    _check_distribution(probabilities)
    if probabilities.ndim == 2:
        classes, codes = probabilities.shape[1], by_columns(truth, probabilities, labels).codes
        losses = ((probabilities - (codes[:, None] == np.arange(classes))) ** 2).sum(axis=1)
    else:
        check_two_classes(truth, "y_proba")
        greatest = truth.labels[-1]
        if pos_label is None and not isinstance(greatest, str) and greatest not in (0, -1):
            pos_label = greatest
        classes, losses = 2, 2 * (probabilities - positive_rows(truth, pos_label)) ** 2
    halved = classes == 2 if scale_by_half == "auto" else scale_by_half
    mean = np.average(losses, weights=weights)
    return float(mean / 2 if halved else mean)


def _check_distribution(probabilities: Array) -> None:
    check_probabilities(probabilities, "y_proba")
    if probabilities.ndim == 2 and not np.allclose(probabilities.sum(axis=1), 1, atol=1e-4):
        warnings.warn("The rows of y_proba do not sum to 1.", stacklevel=3)
