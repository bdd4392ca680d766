"""The figures of a diagnostic study: likelihood and odds ratios, Brier score and calibration."""

import math

import numpy as np

from ginigrove.evaluation.figures.binary import BinaryPredictions
from ginigrove.evaluation.figures.bootstrap import Resampler
from ginigrove.evaluation.intervals import skewed_interval
from ginigrove.evaluation.results import Estimate
from ginigrove.metrics import formulas
from ginigrove.metrics.formulas import Counts, rate, why_undefined
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.sweep import Sweep
from ginigrove.runtime.distributions import expit
from ginigrove.runtime.threads import blocks

_CALIBRATION = ("calibration_slope", "calibration_intercept")
_BLOCK = 1 << 15
_MOST_EXACT_SCORES = 50_000
# Beyond that, log odds are fitted in bins this narrow, which moves a slope by some millionths.
_BINS_A_UNIT = 1024


def are_probabilities(scores: Array) -> bool:
    adds_up = scores.ndim == 1 or bool(abs(scores.sum(axis=1) - 1).max() < 0.02)
    return adds_up and bool(scores.min() >= 0 and scores.max() <= 1)


def decision_estimates(
    decision: BinaryPredictions, balanced_accuracy: Estimate, z: float
) -> dict[str, Estimate]:
    """Youden's J, and the three ratios with intervals by the log method (Simel et al., 1991)."""
    observed, expected = decision.sweep.counts_at(decision.cut), decision.expected
    estimates = {"youden": balanced_accuracy.scaled(2, -1)}
    recall, specificity = decision.rates["recall"], decision.rates["specificity"]
    units = Counts(recall.units[0], specificity.units[1], recall.units[1], specificity.units[0])
    # An empty cell has no logarithm, so the interval then adds half a row to each.
    counts = Counts(*(np.array(expected) + (0 if all(expected) else 0.5) * np.array(units)))
    of_recall = units.tp / counts.tp + units.fn / counts.fn
    of_specificity = units.tn / counts.tn + units.fp / counts.fp
    found, cleared = rate("recall", counts), rate("specificity", counts)
    # Each ratio comes with the slopes of its logarithm in the log odds of recall and specificity.
    for formula, slopes, infinite in (
        (formulas.positive_likelihood_ratio, (1 - found, cleared), "no negative row is flagged"),
        (formulas.negative_likelihood_ratio, (found, 1 - cleared), "every negative row is flagged"),
        (formulas.diagnostic_odds_ratio, (1, 1), "one kind of mistake is never made"),
    ):
        name, value = formula.__name__, formula(expected)
        if math.isnan(value):
            estimates[name] = Estimate.undefined(why_undefined(name, observed) or infinite)
            continue
        error = math.sqrt(slopes[0] ** 2 * of_recall + slopes[1] ** 2 * of_specificity)
        reach = math.exp(min(z * error, 100))  # Weights can leave a cell a sliver of a row.
        face = formula(observed) if math.isfinite(formula(observed)) else math.nan
        bounds = formula(counts) / reach, formula(counts) * reach
        estimates[name] = Estimate.within(value, bounds, "log", face)
        if math.isinf(value):  # JSON has no infinity, but a paper needs the lower limit.
            reason = f"{infinite} (its lower 95% limit is {bounds[0]:,.3g})"
            estimates[name] = Estimate(
                math.nan, float(bounds[0]), math.nan, math.nan, "log", reason
            )
    return estimates


def probability_estimates(
    ranking: BinaryPredictions, resampler: Resampler, calibrated_here: bool
) -> dict[str, Estimate]:
    """The Brier score, and the slope and intercept of the outcome on the log odds."""
    brier = {"brier": _brier(ranking, resampler.z)}
    if calibrated_here:
        reason = "the probabilities were calibrated on these rows"
        return brier | dict.fromkeys(_CALIBRATION, Estimate.undefined(reason))
    return brier | _calibration(ranking, resampler.z)


def class_brier(codes: Array, probabilities: Array, resampler: Resampler) -> Estimate:
    """Return the Brier score summed over the classes, which runs from 0 to 2."""
    squares = np.einsum("rc,rc->r", probabilities, probabilities)
    losses = np.maximum(squares - 2 * probabilities[np.arange(len(codes)), codes] + 1, 0)
    return _loss_estimate(*resampler.sample.mean_and_variance(losses), len(codes), resampler.z, 2)


def _brier(ranking: BinaryPredictions, z: float) -> Estimate:
    (scores, tp, fp), sample = ranking.sweep, ranking.sample
    rows, moments = tp[-1] + fp[-1], np.zeros(2)
    if not sample.is_simple:
        losses = (ranking.scores - ranking.is_positive) ** 2
        return _loss_estimate(*sample.mean_and_variance(losses), rows, z, 1)
    for block in blocks(len(scores), _BLOCK):
        for totals, losses in ((tp, (1 - scores[block]) ** 2), (fp, scores[block] ** 2)):
            sums = (totals[1:][block] - totals[:-1][block]) * losses
            moments += sums.sum(), (sums * losses).sum()
    mean, square = moments / rows
    return _loss_estimate(mean, max(square - mean**2, 0) / rows, rows, z, 1)


def _loss_estimate(mean: float, variance: float, rows: float, z: float, most: float) -> Estimate:
    low, high = skewed_interval(mean, variance, z, variance / mean if mean else 1 / rows)
    return Estimate.within(mean, (low, min(high, most)), "gamma")


def _log_odds(probability: Array) -> Array:
    return np.log(probability / (1 - probability))


def _by_log_odds(sweep: Sweep) -> tuple[Array, Array, Array]:
    """The log odds of each distinct probability but 0 and 1, with its rows and its positives."""
    first, last = sweep.cut_at(1.0), len(sweep.scores) - int(sweep.scores[-1] == 0)
    if last - first <= _MOST_EXACT_SCORES:
        cuts = np.arange(first, last + 1)
    else:
        edges = expit(np.arange(-40, 37, 1 / _BINS_A_UNIT))
        inner = len(sweep.scores) - np.searchsorted(sweep.scores[::-1], edges)
        cuts = np.unique(np.clip(np.r_[first, inner, last], first, last))
    x = (_log_odds(sweep.scores[cuts[:-1]]) + _log_odds(sweep.scores[cuts[1:] - 1])) / 2
    positives = np.diff(sweep.tp[cuts])
    return x, positives + np.diff(sweep.fp[cuts]), positives


def _calibration(ranking: BinaryPredictions, z: float) -> dict[str, Estimate]:
    """Fit the calibration slope, and then the intercept with the slope held at 1."""
    sample, (x, rows, positives) = ranking.sample, _by_log_odds(ranking.sweep)
    of_positive, of_negative = x[positives > 0], x[positives < rows]
    if not (len(of_positive) and len(of_negative)):
        reason = "a class has no probability between 0 and 1"
        return dict.fromkeys(_CALIBRATION, Estimate.undefined(reason))

    def fitted(powers: int, offset: float) -> Estimate:
        """Fit a logistic regression on powers of the log odds; return its last coefficient."""
        design, coefficients = np.vander(x, powers, increasing=True).T, np.zeros(powers)
        for _ in range(100):
            chance = expit((coefficients[:, None] * design).sum(axis=0) + offset * x)
            spread = rows * chance * (1 - chance)
            inverse = np.linalg.pinv(np.einsum("ir,jr,r->ij", design, design, spread))
            step = inverse @ (design * (positives - rows * chance)).sum(axis=1)
            coefficients += step / max(1, abs(step).max() / 2)  # Newton's step can overshoot.
            if abs(step).max() < 1e-9:
                break
        else:
            return Estimate.undefined("the logistic fit does not converge")
        variance, polynomial = inverse[-1, -1], np.polynomial.polynomial.polyval
        if not sample.is_simple:
            inside = (ranking.scores > 0) & (ranking.scores < 1)
            own = _log_odds(np.where(inside, ranking.scores, 0.5))
            residuals = ranking.is_positive - expit(polynomial(own, coefficients) + offset * own)
            influence = inside * residuals * polynomial(own, inverse[-1])
            variance = sample.variance(sample.weighed(influence))
        value, reach = coefficients[-1], z * math.sqrt(variance)
        method = "wald" if sample.is_simple else "sandwich"
        return Estimate.within(value, (value - reach, value + reach), method)

    overlap = of_positive.min() < of_negative.max() and of_negative.min() < of_positive.max()
    slope = fitted(2, 0.0) if overlap else Estimate.undefined("the classes' scores do not overlap")
    return dict(zip(_CALIBRATION, (slope, fitted(1, 1.0)), strict=True))
