"""From any number of scored rows to the few hundred exact counts that a report draws."""

import math

import numpy as np
from scipy.optimize import isotonic_regression

from ginigrove.evaluation.intervals import wilson
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.sweep import Sweep, sweep_bins
from ginigrove.report.content import CalibrationCurve, ScoreHistogram, ScoreSummary, ThresholdCounts

_EVERY_CUT_UP_TO = 600
_STEPS_PER_CLASS = 250
_HISTOGRAM_BINS = 40
_OUTLYING_SHARE = 0.002
_CALIBRATION_BINS = 10
_FEWEST_ROWS_A_BIN = 10


def summarise_cut(
    is_positive: Array, scores: Array, threshold: float, repeats: Array | None = None
) -> ScoreSummary:
    """For one class against the rest. With `repeats`, each row is a bin of that many rows."""
    sweep = sweep_bins(is_positive, scores, repeats)
    are_probabilities = _are_probabilities(scores)
    return ScoreSummary(
        _by_threshold(sweep, threshold, are_probabilities and repeats is None),
        _histogram(sweep, are_probabilities),
        _calibration_curve(sweep) if are_probabilities else None,
    )


def summarise_classes(codes: Array, scores: Array) -> ScoreSummary:
    """`scores` has a column a class, and `codes` holds each row's true column."""
    if not _are_probabilities(scores):
        return ScoreSummary()
    sweep = sweep_bins(scores.argmax(axis=1) == codes, scores.max(axis=1), None)
    return ScoreSummary(calibration=_calibration_curve(sweep))


def _are_probabilities(scores: Array) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _by_threshold(sweep: Sweep, chosen: float, at_each_percent: bool) -> ThresholdCounts:
    named = {chosen, *(percent / 100 for percent in range(101) if at_each_percent)}
    cuts = set(_offered_cuts(sweep).tolist()) - set(map(sweep.cut_at, named))
    thresholds = sorted(named | set(map(sweep.threshold_at, cuts)))
    # Counting from the thresholds themselves is what lets a command reproduce each stop.
    counts = sweep.counts_at(list(map(sweep.cut_at, thresholds)))
    return ThresholdCounts(np.array(thresholds), counts, thresholds.index(chosen))


def _offered_cuts(sweep: Sweep) -> Array:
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


def _histogram(sweep: Sweep, are_probabilities: bool) -> ScoreHistogram:
    scores, *classes = _by_score(sweep)
    if are_probabilities:
        low, high = 0.0, max(math.ceil(10 * scores.max()), 1) / 10
    else:
        # A few wild scores would squeeze the rest into one bar, so they join the outer bars.
        tails, rows = [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE], np.add(*classes)
        low, high = np.quantile(scores, tails, method="inverted_cdf", weights=rows).tolist()
        if low == high:
            low, high = low - 0.5, high + 0.5
    along = np.arange(_HISTOGRAM_BINS + 1) / _HISTOGRAM_BINS
    edges = np.sort(low * (1 - along) + high * along)
    bins = np.searchsorted(edges[1:-1], scores, side="right")
    counts = (np.bincount(bins, rows, _HISTOGRAM_BINS).astype(int) for rows in classes)
    return ScoreHistogram(edges, *counts)


def _calibration_curve(sweep: Sweep) -> CalibrationCurve:
    """Bins hold about equal numbers of expected cases: equal rows would hide a rare class."""
    predicted, positives, negatives = _by_score(sweep)
    sizes = positives + negatives
    expected, ends = np.cumsum(predicted * sizes), np.cumsum(sizes)
    n_bins = min(_CALIBRATION_BINS, max(int(ends[-1]) // _FEWEST_ROWS_A_BIN, 1))
    starts = np.searchsorted(expected, expected[-1] * np.arange(1, n_bins) / n_bins)
    # The lowest bin would otherwise span the many rows that score near 0, and those just above.
    edges = np.unique([*predicted[starts], *predicted[ends.searchsorted(ends[starts[:1]] / 2)]])
    bins = np.searchsorted(edges[edges > predicted[0]], predicted, side="right")
    rows = np.bincount(bins, sizes).astype(int)
    observed, mean = (np.bincount(bins, sums) / rows for sums in (positives, predicted * sizes))
    return CalibrationCurve(mean, observed, *wilson(observed, rows), rows)
