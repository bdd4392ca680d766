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
# independent. In benchmarks/honesty.py, figures stray 1.1 to 1.2 times their standard error.
SHARED_ROWS_WIDENING = 1.2


def wilson(share: Any, trials: Any, z: float = Z) -> tuple[Any, Any]:
    """The score interval, which stays inside [0, 1] and is never a single point."""
    centre = trials * share + z * z / 2
    reach = z * np.sqrt(trials * share * (1 - share) + z * z / 4)
    low, high = (centre - reach) / (trials + z * z), (centre + reach) / (trials + z * z)
    return np.clip(low, 0, share), np.clip(high, share, 1)


def auc_influence(tp: Array, fp: Array) -> tuple[Array, Array]:
    """DeLong's components for a positive and for a negative at each score.

    They are centred and scaled so that their squares, summed over rows, give DeLong's variance.
    """
    positives, negatives, area = tp[-1], fp[-1], roc_area(tp, fp)
    negatives_below = 1 - ratio(fp[1:] + fp[:-1], 2 * negatives)
    positives_above = ratio(tp[1:] + tp[:-1], 2 * positives)
    return _scaled(negatives_below - area, positives), _scaled(positives_above - area, negatives)


def precision_influence(tp: Array, fp: Array) -> tuple[Array, Array]:
    """How average precision moves with the weight of a positive or a negative at each score."""
    flagged = tp[1:] + fp[1:]
    precision, pull = tp[1:] / flagged, np.diff(tp) / flagged
    gain = np.cumsum((pull * (1 - precision))[::-1])[::-1]
    loss = np.cumsum((pull * precision)[::-1])[::-1]
    return _scaled(precision - average_precision(tp, fp) + gain, tp[-1]), _scaled(-loss, tp[-1])


def delong_variance(tp: Array, fp: Array) -> float:
    of_positive, of_negative = auc_influence(tp, fp)
    return float((np.diff(tp) * of_positive**2).sum() + (np.diff(fp) * of_negative**2).sum())


def area_interval(
    area: float, variance: float, pairs: float, z: float, least: float
) -> tuple[float, float]:
    """A normal interval inside [0, 1]. `pairs` counts the rows of the rarer class.

    The upper limit is measured from `least` if the area lies below that.
    """
    if not variance > 1e-24:
        # Perfect ranking or a single row shows no spread, yet proves little: treat the rows as
        # so many separate positive-negative pairs.
        return wilson(area, pairs, z)[0], wilson(max(area, least), pairs, z)[1]
    reach = z * math.sqrt(variance)
    return max(area - reach, 0.0), min(max(area, least) + reach, 1.0)


def _scaled(deviations: Array, rows: float) -> Array:
    return deviations / math.sqrt(max(rows * (rows - 1), 1.0))
