"""Any number of scored rows, boiled down to the few hundred exact figures that a report draws."""

import math

import numpy as np
from scipy.optimize import isotonic_regression

from ginigrove.metrics.inputs import Array
from ginigrove.metrics.intervals import wilson
from ginigrove.metrics.sweep import Sweep, sweep_scores
from ginigrove.report.content import Reliability, Scored, Spread, Stops

_EVERY_CUT_UP_TO = 600
_STEPS_PER_CLASS = 250
_SPREAD_BINS = 40
_OUTLYING_SHARE = 0.002
_BANDS = 10
_FEWEST_ROWS_A_BAND = 10


def summarise_cut(is_positive: Array, scores: Array, threshold: float) -> Scored:
    sweep = sweep_scores(is_positive, scores)
    are_shares = _are_shares(scores)
    return Scored(
        _stops(sweep, threshold, are_shares),
        _spread(is_positive, scores, are_shares),
        _reliability(is_positive, scores) if are_shares else None,
    )


def summarise_classes(codes: Array, scores: Array) -> Scored:
    """`scores` has a column a class, and `codes` holds each row's true column."""
    if not _are_shares(scores):
        return Scored()
    return Scored(reliability=_reliability(scores.argmax(axis=1) == codes, scores.max(axis=1)))


def _are_shares(scores: Array) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _stops(sweep: Sweep, chosen: float, are_shares: bool) -> Stops:
    named = {chosen, *(percent / 100 for percent in range(101) if are_shares)}
    cuts = set(_telling_cuts(sweep).tolist()) - set(map(sweep.cut_at, named))
    thresholds = sorted(named | set(map(sweep.threshold_at, cuts)))
    # Counting from the thresholds themselves is what lets a command reproduce each stop.
    counts = sweep.counts_at(list(map(sweep.cut_at, thresholds)))
    return Stops(np.array(thresholds), counts, thresholds.index(chosen))


def _telling_cuts(sweep: Sweep) -> Array:
    """Every cut if they are few. Else even steps through each class, and all that can be best."""
    if len(sweep.scores) <= _EVERY_CUT_UP_TO:
        return np.arange(len(sweep.tp))
    steps = [
        np.searchsorted(flagged, np.linspace(0, flagged[-1], _STEPS_PER_CLASS))
        for flagged in (sweep.tp, sweep.fp)
    ]
    # For any beta and any costs, the best cut is a corner of the ROC curve's convex hull, and
    # those corners are where the blocks of an isotonic fit meet.
    rows = np.diff(sweep.tp + sweep.fp)
    hull = isotonic_regression(np.diff(sweep.tp) / rows, weights=rows, increasing=False).blocks
    return np.concatenate([*steps, hull])


def _spread(is_positive: Array, scores: Array, are_shares: bool) -> Spread:
    if are_shares:
        low, high = 0.0, max(math.ceil(10 * scores.max()), 1) / 10
    else:
        # A few wild scores would squeeze the rest into one bar, so they join the outer bars.
        tails = [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE]
        low, high = np.quantile(scores, tails, method="nearest").tolist()
        if low == high:
            low, high = low - 0.5, high + 0.5
    along = np.arange(_SPREAD_BINS + 1) / _SPREAD_BINS
    edges = np.sort(low * (1 - along) + high * along)
    bins = np.searchsorted(edges[1:-1], scores, side="right")
    positives, negatives = (
        np.bincount(bins[members], minlength=_SPREAD_BINS)
        for members in (is_positive, ~is_positive)
    )
    return Spread(edges, positives, negatives)


def _reliability(came_true: Array, promised: Array) -> Reliability:
    """Bands hold about equal amounts of doubt: with equal rows, all would be near 0 or near 1."""
    ordered = np.sort(promised)
    doubt = np.cumsum(ordered * (1 - ordered))
    bands = min(_BANDS, max(len(ordered) // _FEWEST_ROWS_A_BAND, 1))
    starts = np.searchsorted(doubt, doubt[-1] * np.arange(1, bands) / bands)
    if not doubt[-1]:
        starts = np.array([len(ordered) - 1])
    edges = np.unique(ordered[starts])
    band = np.searchsorted(edges[edges > ordered[0]], promised, side="right")
    rows = np.bincount(band)
    observed = np.bincount(band, came_true) / rows
    return Reliability(np.bincount(band, promised) / rows, observed, *wilson(observed, rows), rows)
