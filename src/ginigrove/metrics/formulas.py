"""Every two-class formula, once, over counts that may be numbers or arrays. 0/0 is NaN."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ginigrove.metrics.inputs import Array, rescaled


class Counts(NamedTuple):
    """The cells of a confusion matrix: four floats, or arrays by cut, class or resample."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @classmethod
    def along(cls, tp: Array, fp: Array) -> "Counts":
        """Make the counts from running totals whose last axis ends with every row flagged."""
        return cls(tp, fp, tp[..., -1:] - tp, fp[..., -1:] - fp)

    def at(self, index: Any) -> "Counts":
        return Counts(*(cell[index] for cell in self))

    def total(self) -> Any:
        return self.tp + self.fp + self.fn + self.tn

    def rescaled(self) -> "Counts":
        return Counts(*rescaled(np.array(self)))

    def restated(self, prevalence: float | None) -> "Counts":
        """The counts expected, with the same recall and specificity, at another base rate."""
        if prevalence is None:
            return self
        rows = self.total()
        positive = ratio(prevalence * rows, self.tp + self.fn)
        negative = ratio((1 - prevalence) * rows, self.fp + self.tn)
        with np.errstate(invalid="ignore"):  # A resample can lack a class.
            return Counts(
                self.tp * positive, self.fp * negative, self.fn * positive, self.tn * negative
            )


def ratio(top: Any, bottom: Any) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(top, bottom)


# Each rate is given as (successes, failures), which is what its bounds and intervals need.
RATES: dict[str, Callable[[Counts], tuple[Any, Any]]] = {
    "precision": lambda c: (c.tp, c.fp),
    "recall": lambda c: (c.tp, c.fn),
    "specificity": lambda c: (c.tn, c.fp),
    "npv": lambda c: (c.tn, c.fn),
    "accuracy": lambda c: (c.tp + c.tn, c.fp + c.fn),
    "flagged": lambda c: (c.tp + c.fp, c.fn + c.tn),
}


def rate(name: str, counts: Counts) -> Any:
    successes, failures = RATES[name](counts)
    return ratio(successes, successes + failures)


def fbeta(c: Counts, beta: Any = 1.0) -> Any:
    """Return F-beta. It is taken from the counts, so that it is 0 when nothing is flagged."""
    # This form stays finite from beta 0 (precision) to infinity (recall).
    miss = np.minimum(beta, 1.0) ** 2
    alarm = np.maximum(beta, 1.0) ** -2.0
    found = (miss + alarm) * c.tp
    return ratio(found, found + miss * c.fn + alarm * c.fp)


def balanced_accuracy(c: Counts) -> Any:
    return (rate("recall", c) + rate("specificity", c)) / 2


def youden(c: Counts) -> Any:
    return rate("recall", c) + rate("specificity", c) - 1


def positive_likelihood_ratio(c: Counts) -> Any:
    return ratio(c.tp * (c.fp + c.tn), c.fp * (c.tp + c.fn))


def negative_likelihood_ratio(c: Counts) -> Any:
    return ratio(c.fn * (c.fp + c.tn), c.tn * (c.tp + c.fn))


def diagnostic_odds_ratio(c: Counts) -> Any:
    return ratio(c.tp * c.tn, c.fp * c.fn)


def net_benefit(c: Counts, threshold: Any) -> Any:
    """Return the net benefit: true positives per row, less false ones at the threshold's odds."""
    return ratio(c.tp - c.fp * ratio(threshold, 1 - threshold), c.total())


def mcc(c: Counts) -> Any:
    spread = np.sqrt((c.tp + c.fp) * (c.tn + c.fn) * ((c.tp + c.fn) * (c.tn + c.fp)))
    return ratio(c.tp * c.tn - c.fp * c.fn, spread)


def kappa(c: Counts) -> Any:
    by_chance = (c.tp + c.fp) * (c.fp + c.tn) + (c.tp + c.fn) * (c.fn + c.tn)
    return ratio(2 * (c.tp * c.tn - c.fp * c.fn), by_chance)


def cost(c: Counts, fp: float, fn: float) -> Any:
    return fp * c.fp + fn * c.fn


def against_the_rest(hits: Array, actual: Array, predicted: Array) -> Counts:
    """Each class's two-class counts, from a matrix's diagonal and margins along the last axis."""
    hits, rows = hits.astype(np.float64), actual.sum(axis=-1, keepdims=True)
    return Counts(hits, predicted - hits, actual - hits, rows - actual - predicted + hits)


def class_mcc(c: Counts) -> Any:
    """Return MCC for any number of classes, whose counts lie along the last axis."""
    spreads = [_disagreement(margin, margin) for margin in (c.tp + c.fn, c.tp + c.fp)]
    return _beyond_chance(c, np.sqrt(spreads[0] * spreads[1]))


def class_kappa(c: Counts) -> Any:
    return _beyond_chance(c, _disagreement(c.tp + c.fn, c.tp + c.fp))


def _disagreement(first: Array, second: Array) -> Any:
    """Count the pairs of rows, one from each margin, whose classes differ."""
    return (first * (second.sum(axis=-1, keepdims=True) - second)).sum(axis=-1)


def _beyond_chance(c: Counts, scale: Any) -> Any:
    return np.where(scale > 0, ratio((c.tp * c.tn - c.fp * c.fn).sum(axis=-1), scale), np.nan)


def why_undefined(name: str, c: Counts) -> str:
    """Say in words which empty margin leaves the figure `name` at 0/0."""
    if not c.total():
        return "there are no rows"
    margins = {
        "no row is positive": (c.tp + c.fn, ("precision", "specificity", "npv")),
        "no row is negative": (c.fp + c.tn, ("precision", "recall", "npv")),
    }
    if name not in ("balanced_accuracy", "roc_auc", "average_precision"):
        margins["no row is flagged"] = (c.tp + c.fp, ("recall", "specificity", "npv"))
        margins["every row is flagged"] = (c.fn + c.tn, ("precision", "recall", "specificity"))
    return " and ".join(
        reason
        for reason, (count, unaffected) in margins.items()
        if not count and name not in unaffected
    )
