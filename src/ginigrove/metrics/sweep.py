"""One sorted pass over the scores, from which every curve, area and cut is read."""

import math
from typing import Any, NamedTuple

import numpy as np

from ginigrove.metrics.formulas import Counts, ratio
from ginigrove.metrics.inputs import Array, rescaled

# Sorting all scores is as quick if they are few, or if the classes are about as large.
_LEAST_KERNEL_ROWS, _MOST_KERNEL_SHARE = 2_000_000, 0.25


class Sweep(NamedTuple):
    """Cut k flags the k highest distinct scores, and so `tp[k]` positives and `fp[k]` negatives.

    `scores` descends. Cut 0 flags nothing, so `tp` and `fp` are one entry longer.
    """

    scores: Array
    tp: Array
    fp: Array

    def cut_at(self, threshold: float) -> int:
        """The cut that flags the scores at or above `threshold`."""
        return len(self.scores) - int(np.searchsorted(self.scores[::-1], threshold))

    def levels(self, scores: Array) -> Array:
        """Return the index in `self.scores` of each of the given scores."""
        # Searching in order is several times faster than at random, the sort included.
        distinct, inverse = np.unique(scores, return_inverse=True)
        return (len(self.scores) - 1 - np.searchsorted(self.scores[::-1], distinct))[inverse]

    def counts_at(self, cuts: Any) -> Counts:
        tp, fp = self.tp[cuts], self.fp[cuts]
        return Counts(tp, fp, self.tp[-1] - tp, self.fp[-1] - fp)

    def has_both_classes(self) -> bool:
        return bool(self.tp[-1] and self.fp[-1])

    def threshold_at(self, cut: int) -> float:
        """Return a short decimal threshold at which `score >= threshold` makes this cut."""
        highest, lowest = float(self.scores[0]), float(self.scores[-1])
        if cut == len(self.scores):
            return min(0.0, float(math.floor(lowest)))
        if cut == 0:
            above = 1.0 if 0 <= highest < 1 else highest + max(abs(highest), 1.0)
            return _short_decimal(highest, min(above, float(np.finfo(float).max)))
        return _short_decimal(float(self.scores[cut]), float(self.scores[cut - 1]))


def sweep_scores(is_positive: Array, scores: Array, weights: Array | None = None) -> Sweep:
    """Count the positives and negatives, or sum their weights, at or above each score."""
    if weights is not None:
        weights = rescaled(weights)
        kept = weights > 0
        distinct, level = np.unique(scores[kept], return_inverse=True)
        tp, fp = (
            running_total(np.bincount(level, (weights * members)[kept])[::-1])
            for members in (is_positive, ~is_positive)
        )
        return Sweep(distinct[::-1], tp, fp)
    # Sorting values is several times faster than sorting indices, so the positives are sorted
    # apart and then located among all the scores.
    ordered = np.sort(scores)
    starts = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    distinct = ordered if len(starts) > len(ordered) else ordered[starts[:-1]]
    level = np.searchsorted(distinct, np.sort(scores[is_positive]))
    tp = running_total(np.bincount(level, minlength=len(distinct))[::-1])
    return Sweep(distinct[::-1], tp, (len(ordered) - tp) - starts[::-1])


class BinnedSweep(Sweep):
    def threshold_at(self, cut: int) -> float:
        """Return the lowest score of the cut's last bin, since only a bin's edge cuts exactly."""
        is_inner = 0 < cut < len(self.scores)
        return float(self.scores[cut - 1]) if is_inner else super().threshold_at(cut)


def sweep_bins(is_positive: Array, scores: Array, repeats: Array | None) -> Sweep:
    """Sweep the rows' scores. With `repeats`, each item is a bin that holds so many rows."""
    if repeats is None:
        return sweep_scores(is_positive, scores)
    return BinnedSweep(*sweep_scores(is_positive, scores, repeats))


def running_total(counts: Array) -> Array:
    """Cumulative sums along the last axis, starting from 0."""
    totals = np.zeros((*counts.shape[:-1], counts.shape[-1] + 1))
    np.cumsum(counts, axis=-1, out=totals[..., 1:])
    return totals


def corners(sweep: Sweep) -> Array:
    """Return the cuts on either side of each positive's score. Only they bear on the areas."""
    rises = sweep.tp[1:] != sweep.tp[:-1]
    return np.flatnonzero(np.concatenate(([True], rises[1:] | rises[:-1], [True])))


def roc_area(tp: Array, fp: Array) -> Any:
    """The area under the ROC curve of running totals; a tie counts a half."""
    doubled = (np.diff(fp) * (tp[..., 1:] + tp[..., :-1])).sum(axis=-1)
    return ratio(doubled, 2 * tp[..., -1] * fp[..., -1])


def average_precision(tp: Array, fp: Array, prevalence: float | None = None) -> Any:
    """Return average precision from running totals. It sums steps, as trapezoids would flatter."""
    if prevalence is not None:
        tp, fp = ratio(prevalence * tp, tp[..., -1:]), ratio((1 - prevalence) * fp, fp[..., -1:])
    precision = np.nan_to_num(ratio(tp[..., 1:], tp[..., 1:] + fp[..., 1:]), copy=False)
    return np.minimum(ratio((np.diff(tp) * precision).sum(axis=-1), tp[..., -1]), 1.0)


def roc_area_of_rows(is_positive: Array, scores: Array) -> float:
    """Unweighted AUC as the share of rightly ordered pairs, with no curve to build."""
    positives = int(np.count_nonzero(is_positive))
    fewer = min(positives, len(scores) - positives)
    if _LEAST_KERNEL_ROWS <= len(scores) < 2**31 and 0 < fewer <= _MOST_KERNEL_SHARE * len(scores):
        from ginigrove.metrics.pairs import count_doubled_wins

        pairs = positives * (len(scores) - positives)
        return count_doubled_wins(is_positive, scores, positives) / (2 * pairs)
    # Floats of one sign order as their bits do. Shifting the sign out makes room for the class,
    # so that a plain sort of integers, the fastest that NumPy has, ranks both classes together.
    keys = scores.view(np.uint64) << 1
    keys |= is_positive
    is_below_zero = scores < 0
    above, below = keys, keys[:0]
    if is_below_zero.any():
        above, below = keys.compress(~is_below_zero), keys.compress(is_below_zero)
    high, low = _count_pairs(above), _count_pairs(below)
    # Below zero, the greater magnitude is the lower score.
    doubled_wins = high.doubled_wins - low.doubled_wins
    doubled_wins += 2 * (high.positives + low.positives) * low.negatives
    pairs = (high.positives + low.positives) * (high.negatives + low.negatives)
    return doubled_wins / (2 * pairs) if pairs else math.nan


class PairCounts(NamedTuple):
    positives: int
    negatives: int
    doubled_wins: int
    """Two for each pair in which the positive has the greater magnitude, and one for a tie."""


def _count_pairs(keys: Array) -> PairCounts:
    """Count the pairs that positives win, and sort `keys` in place.

    A key is a score's magnitude, followed by one bit that is set for a positive.
    """
    keys.sort()
    places = np.flatnonzero((keys.astype(np.uint8) & 1).view(bool))
    positives = len(places)
    wins_or_ties = int(places.sum()) - positives * (positives - 1) // 2
    # In a tie, a run of negatives comes just before a run of positives.
    turns = places[keys[places] - keys[places - 1] == 1]
    starts = np.searchsorted(keys, keys[turns - 1])
    ends = np.searchsorted(keys, keys[turns], side="right")
    ties = int(((turns - starts) * (ends - turns)).sum())
    return PairCounts(positives, len(keys) - positives, 2 * wins_or_ties - ties)


def _short_decimal(unflagged: float, flagged: float) -> float:
    """Return the shortest decimal in the middle half of the gap between two scores."""
    middle, quarter = unflagged / 2 + flagged / 2, flagged / 4 - unflagged / 4
    for digits in range(17):
        candidate = float(f"{middle:.{digits}e}")
        # NumPy compares float32 scores with a threshold rounded to float32.
        with np.errstate(over="ignore"):
            clear = float(np.float32(candidate)) != unflagged
        if clear and abs(candidate - middle) <= quarter and unflagged < candidate <= flagged:
            return candidate
    return flagged
