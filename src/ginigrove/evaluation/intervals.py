"""Intervals with a closed form: Wilson's for rates and DeLong's for AUC."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from ginigrove.metrics.formulas import ratio
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.sweep import Sweep, average_precision, roc_area

LEVEL = 0.95
Z = float(ndtri((1 + LEVEL) / 2))
# Out of bag or across folds, each row helps to score the others, so their errors are not
# independent. In simulated forests, figures strayed 1.1 to 1.3 times their standard error.
SHARED_ROWS_WIDENING = 1.2


def critical_value(groups: Array | None) -> float:
    """Standard errors either side. Few groups give a rough variance, hence Student's t."""
    return Z if groups is None else float(stdtrit(int(groups.max()), (1 + LEVEL) / 2))


def wilson(share: Any, trials: Any, z: float = Z) -> tuple[Any, Any]:
    """The score interval, which stays inside [0, 1] and is never a single point."""
    centre = trials * share + z * z / 2
    reach = z * np.sqrt(trials * share * (1 - share) + z * z / 4)
    low, high = (centre - reach) / (trials + z * z), (centre + reach) / (trials + z * z)
    return np.clip(low, 0, share), np.clip(high, share, 1)


def independent_trials(successes: Array, failures: Array) -> float:
    """How many independent rows a rate is worth, from each group's successes and failures."""
    sizes = successes + failures
    trials, groups = sizes.sum(), np.count_nonzero(sizes)
    if groups <= 1:
        return float(groups)
    share = successes.sum() / trials
    if share in (0, 1):
        # Nothing shows how alike a group's rows are, so assume that they move as one.
        return kish_size(sizes)
    variance = ((successes - share * sizes) ** 2).sum() / trials**2 * groups / (groups - 1)
    return float(min(trials, ratio(share * (1 - share), variance)))


def kish_size(weights: Array) -> float:
    """The number of equally weighted rows that would be as informative as these."""
    return float(ratio(weights.sum() ** 2, (weights**2).sum()))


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


def auc_influence_of_rows(sweep: Sweep, is_positive: Array, levels: Array) -> Array:
    of_positive, of_negative = auc_influence(sweep.tp, sweep.fp)
    return np.where(is_positive, of_positive[levels], of_negative[levels])


def variance_of(influence: Array, groups: Array | None) -> float:
    """The variance of a figure from each row's influence on it. A group's rows move together."""
    if groups is None:
        return float((influence**2).sum())
    totals = np.bincount(groups, influence)
    return float((totals**2).sum() * len(totals) / (len(totals) - 1))


def area_interval(area: float, variance: float, pairs: float, z: float) -> tuple[float, float]:
    """A normal interval inside [0, 1]. `pairs` counts the rows of the rarer class."""
    if not variance > 1e-24:
        # Perfect ranking or a single row shows no spread, yet proves little: treat the rows as
        # so many separate positive-negative pairs.
        return wilson(area, pairs, z)
    reach = z * math.sqrt(variance)
    return max(area - reach, 0.0), min(area + reach, 1.0)


def _scaled(deviations: Array, rows: float) -> Array:
    return deviations / math.sqrt(max(rows * (rows - 1), 1.0))
