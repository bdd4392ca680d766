"""From any number of scored rows to the few hundred exact counts that a report draws."""

import math

import numpy as np

from ginigrove.evaluation.intervals import wilson
from ginigrove.evaluation.results import Performance
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.evaluation.weights import relative_weights
from ginigrove.metrics.formulas import ratio
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.sweep import Sweep, sweep_bins, sweep_scores
from ginigrove.report.content import (
    CalibrationCurve,
    RiskCounts,
    ScoreHistogram,
    ScoreSummary,
    ThresholdCounts,
)

_EVERY_CUT_UP_TO = 600
_STEPS_PER_CLASS = 250
_HISTOGRAM_BINS = 40
_CALIBRATION_BINS = 10
_FEWEST_ROWS_A_BIN = 10
_RISKS = np.arange(100) / 100


def summarise(
    evaluation: Performance,
    truth: Array,
    scores: Array,
    repeats: Array | None = None,
    weights: Array | None = None,
    *,
    low: bool = False,
) -> ScoreSummary:
    """Summarise the rows behind `evaluation`. With `low`, it is low scores that are flagged."""
    if evaluation.positive is None:
        return summarise_classes(truth, scores, weights)
    threshold, rule = evaluation.threshold, DecisionRule.of(evaluation)
    if not low:
        return summarise_cut(truth, scores, threshold, repeats, weights, rule)
    negated = None if threshold is None else -threshold
    return _mirrored(summarise_cut(truth, -scores, negated, repeats, weights))


def summarise_cut(
    is_positive: Array,
    scores: Array,
    threshold: float | None,
    repeats: Array | None = None,
    weights: Array | None = None,
    rule: DecisionRule | None = None,
) -> ScoreSummary:
    """Summarise one class against the rest. With `repeats`, a row is a bin of that many rows."""
    if weights is None:
        sweep = sweep_bins(is_positive, scores, repeats)
    else:
        sweep = sweep_scores(is_positive, scores, weights)
    are_probabilities = _are_probabilities(scores)
    even = _in_rows(sweep, weights)
    low, high = _axis_range(even, threshold, are_probabilities)
    named = set() if threshold is None else {threshold}
    if repeats is None and (are_probabilities or len(sweep.scores) > _EVERY_CUT_UP_TO):
        named |= _round_numbers(0, 1) if are_probabilities else _round_numbers(low, high)
    table = _by_threshold(sweep, threshold, named, binned=repeats is not None)
    histogram = _histogram(sweep, low, high)
    if not are_probabilities:
        return ScoreSummary(table, histogram)
    calibration = _calibration_curve(is_positive, scores, even, weights)
    return ScoreSummary(table, histogram, calibration, _by_risk(sweep, rule or DecisionRule()))


def summarise_classes(codes: Array, scores: Array, weights: Array | None = None) -> ScoreSummary:
    """Summarise scores that have a column a class. `codes` holds each row's true column."""
    if not _are_probabilities(scores):
        return ScoreSummary()
    is_right, highest = scores.argmax(axis=1) == codes, scores.max(axis=1)
    even = _in_rows(sweep_scores(is_right, highest, weights), weights)
    return ScoreSummary(calibration=_calibration_curve(is_right, highest, even, weights))


def _in_rows(sweep: Sweep, weights: Array | None) -> Sweep:
    """Scale the sweep's weights to average 1, so that their unit does not affect axes or bins."""
    if weights is None:
        return sweep
    scale = np.count_nonzero(weights) / (sweep.tp[-1] + sweep.fp[-1])
    return Sweep(sweep.scores, sweep.tp * scale, sweep.fp * scale)


def _mirrored(negated: ScoreSummary) -> ScoreSummary:
    """Turn the summary of negated scores into that of the scores themselves."""
    assert negated.by_threshold is not None and negated.histogram is not None
    thresholds, counts, chosen, above, up_to = negated.by_threshold
    edges, positives, negatives, outliers = negated.histogram
    # Negating moves the open end of each range to the other side.
    lowest = np.finfo(float).min
    above, up_to = (np.nextafter(-end[::-1], lowest) for end in (up_to, above))
    chosen = None if chosen is None else len(thresholds) - 1 - chosen
    return ScoreSummary(
        ThresholdCounts(0 - thresholds[::-1], counts.at(np.s_[::-1]), chosen, above, up_to),
        ScoreHistogram(-edges[::-1], positives[::-1], negatives[::-1], outliers),
    )


def _by_risk(sweep: Sweep, rule: DecisionRule) -> RiskCounts:
    """Count the rows flagged at each threshold probability of the decision curve."""
    restated = Sweep(rule.restate(sweep.scores), sweep.tp, sweep.fp)
    usual = restated.scores[max(int(sweep.tp.searchsorted(sweep.tp[-1] / 20)) - 1, 0)]
    risks = _RISKS * min(top for top in (0.01, 0.05, 0.1, 0.25, 0.5, 1) if not top < usual)
    return RiskCounts(risks, sweep.counts_at(list(map(restated.cut_at, risks))))


def _are_probabilities(scores: Array) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _round_numbers(low: float, high: float) -> set[float]:
    """The 20 to 200 thresholds in a range that people are likeliest to type."""
    digits = 1 - math.floor(math.log10(max(high / 2 - low / 2, 1e-300)))
    grid = (low / 400 * (400 - step) + high / 400 * step for step in range(1, 400))
    return {round(value, digits) + 0.0 for value in grid}  # adding 0 turns -0.0 into 0.0


def _by_threshold(
    sweep: Sweep, chosen: float | None, named: set[float], binned: bool
) -> ThresholdCounts:
    others = set(_offered_cuts(sweep).tolist()) - set(map(sweep.cut_at, named))
    thresholds = np.array(sorted(named | set(map(sweep.threshold_at, others))))
    # Counting from the thresholds themselves is what lets a command reproduce each stop.
    cuts = np.array(list(map(sweep.cut_at, thresholds)))
    bounds = np.r_[np.finfo(float).max, sweep.scores, np.finfo(float).min]
    above, up_to = bounds[cuts + 1], bounds[cuts]
    if binned:  # a row may lie anywhere in its bin
        above, up_to = np.nextafter(thresholds, -np.inf), thresholds
    index = None if chosen is None else int(thresholds.searchsorted(chosen))
    return ThresholdCounts(thresholds, sweep.counts_at(cuts), index, above, up_to)


def _offered_cuts(sweep: Sweep) -> Array:
    """Return every cut if they are few, or else even steps and each cut that can be best."""
    if len(sweep.scores) <= _EVERY_CUT_UP_TO:
        return np.arange(len(sweep.tp))
    steps = [
        np.searchsorted(flagged, np.linspace(0, flagged[-1], _STEPS_PER_CLASS))
        for flagged in (sweep.tp, sweep.fp)
    ]
    return np.concatenate([*steps, _convex_hull(sweep.fp, sweep.tp)])


def _convex_hull(x: Array, y: Array) -> list[int]:
    """Return the indices of the ROC curve's convex hull, where the best cut for any costs lies."""
    corners, chords = [0, len(x) - 1], [(0, len(x) - 1)]
    while chords:
        a, b = chords.pop()
        heights = (y[a:b] - y[a]) * (x[b] - x[a]) - (x[a:b] - x[a]) * (y[b] - y[a])
        if (farthest := a + int(heights.argmax())) > a:
            corners.append(farthest)
            chords += [(a, farthest), (farthest, b)]
    return corners


def _by_score(sweep: Sweep) -> tuple[Array, Array, Array]:
    """The distinct scores, ascending, with the positives and the negatives at each."""
    return sweep.scores[::-1], np.diff(sweep.tp)[::-1], np.diff(sweep.fp)[::-1]


def _axis_range(sweep: Sweep, chosen: float | None, are_probabilities: bool) -> tuple[float, float]:
    """The range of scores to draw, without outliers, which would squeeze the rest together."""
    scores, *classes = _by_score(sweep)
    # Each class has a say, since a rare one may lie wholly in the other's tail. Its highest and
    # lowest tenth have none, unless the rest are all tied.
    for tail in (0.1, 0.002, 0):
        bulk = []
        for rows in (np.cumsum(each) for each in classes if each.any()):
            skipped = max(min(math.ceil(tail * rows[-1]), (rows[-1] - 1) // 2), 0)
            ends = rows.searchsorted(skipped, "right"), rows.searchsorted(rows[-1] - skipped)
            bulk += scores[list(ends)].tolist()
        if (reach := max(bulk) - min(bulk)) > 0:
            break
    low, high = min(bulk) - reach, max(bulk) + reach
    if are_probabilities:
        low, high = max(low, 0.0), min(high, math.ceil(10 * scores[-1]) / 10)
    else:
        low, high = scores[(low <= scores) & (scores <= high)][[0, -1]].tolist()
    if chosen is not None and scores[0] <= chosen <= scores[-1]:
        low, high = min(low, chosen), max(high, chosen)
    return (low, high) if low < high else (low - 0.5, high + 0.5)


def _histogram(sweep: Sweep, low: float, high: float) -> ScoreHistogram:
    scores, *classes = _by_score(sweep)
    along = np.arange(_HISTOGRAM_BINS + 1) / _HISTOGRAM_BINS
    edges = np.sort(low * (1 - along) + high * along)
    bins = np.searchsorted(edges[1:-1], scores, side="right")
    positives, negatives = (np.bincount(bins, n, _HISTOGRAM_BINS) for n in classes)
    outliers = np.add(*classes)[(scores < low) | (scores > high)].sum()
    return ScoreHistogram(edges, positives, negatives, float(outliers))


def _calibration_curve(
    is_positive: Array, scores: Array, sweep: Sweep, weights: Array | None
) -> CalibrationCurve:
    """Bin the rows by equal numbers of expected cases, as equal rows would hide a rare class."""
    predicted, positives, negatives = _by_score(sweep)
    sizes = positives + negatives
    expected, ends = np.cumsum(predicted * sizes), np.cumsum(sizes)
    n_bins = min(_CALIBRATION_BINS, max(int(ends[-1]) // _FEWEST_ROWS_A_BIN, 1))
    starts = np.searchsorted(expected, expected[-1] * np.arange(1, n_bins) / n_bins)
    # The lowest bin would otherwise span the many rows that score near 0, and those just above.
    edges = np.unique([*predicted[starts], *predicted[ends.searchsorted(ends[starts[:1]] / 2)]])
    edges = edges[edges > predicted[0]]
    bins = np.searchsorted(edges, predicted, side="right")
    rows = trials = np.bincount(bins, sizes)
    observed, mean = (np.bincount(bins, sums) / rows for sums in (positives, predicted * sizes))
    if weights is not None:
        kept = weights > 0
        bins, relative = edges.searchsorted(scores[kept], "right"), relative_weights(weights[kept])
        errors = np.bincount(bins, (relative * (is_positive[kept] - observed[bins])) ** 2)
        # The equal rows that would be as precise. Kish's number is all that a pure bin allows.
        spread = observed * (1 - observed)
        trials = rows**2 * np.where(
            spread > 0, ratio(spread, errors), 1 / np.bincount(bins, relative**2)
        )
        rows = np.bincount(bins)
    return CalibrationCurve(mean, observed, *wilson(observed, trials), rows.astype(int))
