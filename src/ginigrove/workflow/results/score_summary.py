"""Any number of scored rows, boiled down to the few hundred exact figures that a report draws."""

import math

import numpy as np
from scipy.optimize import isotonic_regression

from ginigrove.evaluation.intervals import wilson
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.sweep import Sweep, sweep_bins
from ginigrove.report.content import Reliability, ScoreSummary, Spread, Stops

_EVERY_CUT_UP_TO = 600
_STEPS_PER_CLASS = 250
_SPREAD_BINS = 40
_OUTLYING_SHARE = 0.002
_BANDS = 10
_FEWEST_ROWS_A_BAND = 10


def summarise_cut(
    is_positive: Array, scores: Array, threshold: float, repeats: Array | None = None
) -> ScoreSummary:
    sweep = sweep_bins(is_positive, scores, repeats)
    are_shares = _are_shares(scores)
    return ScoreSummary(
        _stops(sweep, threshold, are_shares and repeats is None),
        _spread(sweep, are_shares),
        _reliability(sweep) if are_shares else None,
    )


def summarise_classes(codes: Array, scores: Array) -> ScoreSummary:
    """`scores` has a column a class, and `codes` holds each row's true column."""
    if not _are_shares(scores):
        return ScoreSummary()
    sweep = sweep_bins(scores.argmax(axis=1) == codes, scores.max(axis=1), None)
    return ScoreSummary(reliability=_reliability(sweep))


def _are_shares(scores: Array) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _stops(sweep: Sweep, chosen: float, at_each_percent: bool) -> Stops:
    named = {chosen, *(percent / 100 for percent in range(101) if at_each_percent)}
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


def _by_score(sweep: Sweep) -> tuple[Array, Array, Array]:
    """The distinct scores, ascending, with the positives and the negatives at each."""
    return sweep.scores[::-1], np.diff(sweep.tp)[::-1], np.diff(sweep.fp)[::-1]


def _spread(sweep: Sweep, are_shares: bool) -> Spread:
    scores, *classes = _by_score(sweep)
    if are_shares:
        low, high = 0.0, max(math.ceil(10 * scores.max()), 1) / 10
    else:
        # A few wild scores would squeeze the rest into one bar, so they join the outer bars.
        tails = [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE]
        low, high = np.quantile(
            scores, tails, method="inverted_cdf", weights=np.add(*classes)
        ).tolist()
        if low == high:
            low, high = low - 0.5, high + 0.5
    along = np.arange(_SPREAD_BINS + 1) / _SPREAD_BINS
    edges = np.sort(low * (1 - along) + high * along)
    bins = np.searchsorted(edges[1:-1], scores, side="right")
    positives, negatives = (np.bincount(bins, rows, _SPREAD_BINS).astype(int) for rows in classes)
    return Spread(edges, positives, negatives)


def _reliability(sweep: Sweep) -> Reliability:
    """Bands hold about equal numbers of expected cases: equal rows would hide a rare class."""
    promised, came_true, others = _by_score(sweep)
    sizes = came_true + others
    expected, ends = np.cumsum(promised * sizes), np.cumsum(sizes)
    bands = min(_BANDS, max(int(ends[-1]) // _FEWEST_ROWS_A_BAND, 1))
    starts = np.searchsorted(expected, expected[-1] * np.arange(1, bands) / bands)
    # The lowest band would otherwise span the many rows that score near 0, and those just above.
    edges = np.unique([*promised[starts], *promised[ends.searchsorted(ends[starts[:1]] / 2)]])
    band = np.searchsorted(edges[edges > promised[0]], promised, side="right")
    rows = np.bincount(band, sizes).astype(int)
    observed, mean = (np.bincount(band, sums) / rows for sums in (came_true, promised * sizes))
    return Reliability(mean, observed, *wilson(observed, rows), rows)
