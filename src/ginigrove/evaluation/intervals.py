"""Intervals with a closed form: Wilson's for rates and DeLong's for AUC."""

import math
from typing import Any

import numpy as np

from ginigrove.metrics.formulas import ratio
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.sweep import average_precision, roc_area
from ginigrove.runtime.distributions import normal_quantile

LEVEL = 0.95
Z = normal_quantile((1 + LEVEL) / 2)
# Out of bag or across folds, each row helps to score the others, so their errors are not
# independent. In simulations of 1,000 rows, figures stray 1.1 to 1.2 times their standard error.
SHARED_ROWS_WIDENING = 1.2

Sizes = tuple[float, float] | None


def wilson(share: Any, trials: Any, z: float = Z) -> tuple[Any, Any]:
    """Return Wilson's interval, which stays inside [0, 1] and is never a single point."""
    centre = trials * share + z * z / 2
    reach = z * np.sqrt(trials * share * (1 - share) + z * z / 4)
    low, high = (centre - reach) / (trials + z * z), (centre + reach) / (trials + z * z)
    return np.clip(low, 0, share), np.clip(high, share, 1)


def auc_influence(tp: Array, fp: Array, rows: Sizes = None) -> tuple[Array, Array]:
    """DeLong's components for a positive and for a negative at each score.

    They are centred and scaled so that their squares, summed over rows, give DeLong's variance.
    Under weights, give the classes' effective `rows`, and multiply each by its row's weight.
    """
    positives, negatives, area = tp[-1], fp[-1], roc_area(tp, fp)
    negatives_below = 1 - ratio(fp[1:] + fp[:-1], 2 * negatives)
    positives_above = ratio(tp[1:] + tp[:-1], 2 * positives)
    sizes = rows or (positives, negatives)
    of_positive = _scaled(negatives_below - area, positives, sizes[0])
    return of_positive, _scaled(positives_above - area, negatives, sizes[1])


def precision_influence(tp: Array, fp: Array, rows: Sizes = None) -> tuple[Array, Array]:
    """How average precision moves with the weight of a positive or a negative at each score."""
    flagged = tp[1:] + fp[1:]
    precision, pull = tp[1:] / flagged, np.diff(tp) / flagged
    gain = np.cumsum((pull * (1 - precision))[::-1])[::-1]
    loss = np.cumsum((pull * precision)[::-1])[::-1]
    sizes = tp[-1], rows[0] if rows else tp[-1]
    return _scaled(precision - average_precision(tp, fp) + gain, *sizes), _scaled(-loss, *sizes)


def delong_variance(tp: Array, fp: Array) -> float:
    of_positive, of_negative = auc_influence(tp, fp)
    return float((np.diff(tp) * of_positive**2).sum() + (np.diff(fp) * of_negative**2).sum())


def area_interval(
    area: float, variance: float, pairs: float, z: float, least: float
) -> tuple[float, float]:
    """Return a normal interval for an area, inside [0, 1]. `pairs` is the rarer class's size.

    The upper limit is measured from `least` if the area lies below that.
    """
    if not variance > 1e-24:
        # Perfect ranking or a single row shows no spread, yet proves little: treat the rows as
        # so many separate positive-negative pairs.
        return wilson(area, pairs, z)[0], wilson(max(area, least), pairs, z)[1]
    reach = z * math.sqrt(variance)
    return max(area - reach, 0.0), min(max(area, least) + reach, 1.0)


def small_area_interval(
    area: float, variance: float, sizes: tuple[float, float], z: float
) -> tuple[float, float]:
    """Return Wilson's interval for an area, as a share of so many trials as its variance implies.

    A few rows of a class can agree by chance, so the variance of one more row is added.
    """
    rarer = max(min(sizes), 1.0)
    if not (0 < area < 1 and rarer > 1 and variance >= 0):
        return wilson(area, rarer, z)
    trials = area * (1 - area) / (variance + area * (1 - area) / rarer**2)
    return wilson(area, trials, z)


def skewed_interval(mean: float, variance: float, z: float, step: float) -> tuple[float, float]:
    """Return Fay and Feuer's gamma interval (1997) for a sum of terms that are 0 or more.

    A few rows tend to miss the large terms, so the upper limit allows for one more, of size `step`.
    """

    def quantile(mean: float, variance: float, z: float) -> float:
        spread = variance / (9 * mean**2) if mean else 0.0  # Wilson and Hilferty's cube root.
        return mean * max(1 - spread + z * math.sqrt(spread), 0.0) ** 3

    return quantile(mean, variance, -z), quantile(mean + step, variance + step**2, z)


def _scaled(deviations: Array, total: float, rows: float) -> Array:
    return deviations * (rows / total) / math.sqrt(max(rows * (rows - 1), 1.0))
