"""Which cuts meet a floor, at face value or with a stated confidence.

Recall and specificity only move one way with the cut, so an exact binomial test of each cut is
valid however many are tried. Precision and NPV do not, and trying every cut would certify lucky
ones. They are tested in a fixed order, from the strictest cut outward, by the fallback procedure:
the allowed error is shared among a few starting points, a run of tests ends at its first failure,
and a run that reaches the next starting point hands on its share.

Counts have cuts along the last axis and resamples along the first.
"""

import math
from itertools import pairwise

import numpy as np

from ginigrove.evaluation.goals import Floor, floor_goal
from ginigrove.evaluation.sample import shifted
from ginigrove.metrics.formulas import RATES, Counts, rate, ratio
from ginigrove.metrics.inputs import Array
from ginigrove.runtime.distributions import incomplete_beta, normal_quantile

# Restated counts are not whole, so a rate exactly at its floor can round to just below it.
_ROUNDING = 1e-12


def meets_floor(
    counts: Counts,
    goal: Floor,
    confidence: float | None,
    prevalence: float | None,
    units: tuple[float, float] = (1.0, 1.0),
) -> Array:
    """Return a mask of the cuts that meet the floor.

    `units` are what one independent success, and one failure, add to the counts.
    """
    if confidence is None:
        return rate(goal.metric, counts.restated(prevalence)) >= goal.floor - _ROUNDING
    successes, failures = RATES[goal.metric](counts)
    error = 1 - confidence
    is_monotone = goal.metric in ("recall", "specificity")
    floor = goal.floor if is_monotone else _floor_in_sample(counts, goal, prevalence)
    if units != (1, 1):
        successes, failures = successes / units[0], failures / units[1]
        floor = shifted(floor, units[1] / units[0])
    if is_monotone:
        return _p_values(successes, failures, floor, error, error) <= error
    outward = slice(None, None, 1 if goal.metric == "precision" else -1)
    passed = _test_in_order(successes[:, outward], failures[:, outward], floor, error)
    return passed[:, outward]


def nearest_floor(
    counts: Counts,
    goal: Floor,
    confidence: float | None,
    prevalence: float | None,
    units: tuple[float, float],
) -> Floor | None:
    """Return the highest floor below the goal's that can be met, as a short decimal, or None."""

    def is_met(floor: float) -> bool:
        candidate = floor_goal(goal.metric, floor)
        return bool(meets_floor(counts, candidate, confidence, prevalence, units).any())

    steps = 1_000_000 if goal.floor > 0.999 and is_met(0.999) else 1000
    met, unmet = 0, math.ceil(goal.floor * steps)
    while unmet - met > 1:
        middle = (met + unmet) // 2
        if is_met(middle / steps):
            met = middle
        else:
            unmet = middle
    return floor_goal(goal.metric, met / steps) if met else None


def _floor_in_sample(counts: Counts, goal: Floor, prevalence: float | None) -> float:
    """Convert a floor on precision or NPV at `prevalence` to the equal floor on these rows."""
    if prevalence is None:
        return goal.floor
    first = counts.at((slice(None), 0))
    odds_here = (first.tp + first.fn).sum() / (first.fp + first.tn).sum()
    shift = odds_here * (1 - prevalence) / prevalence
    odds = goal.floor * (shift if goal.metric == "precision" else 1 / shift)
    return float(odds / (odds + 1 - goal.floor))


def _test_in_order(successes: Array, failures: Array, floor: float, error: float) -> Array:
    passed = np.zeros(successes.shape, dtype=bool)
    if floor >= 1:
        return passed
    trials = (successes + failures).mean(axis=0)
    # With more trials than this, even every success in the data falls short of the floor.
    stop = int(np.searchsorted(trials, successes[:, -1].max() / floor, side="right"))
    starts = _starting_points(trials[:stop], floor, error)
    share = error / max(len(starts), 1)
    tails = _p_values(successes[:, :stop], failures[:, :stop], floor, share, error)
    handed_on = np.zeros((len(successes), 1))
    for start, end in pairwise([*starts, stop]):
        level = handed_on + share
        passed[:, start:end] = np.logical_and.accumulate(tails[:, start:end] <= level, axis=1)
        handed_on = level * passed[:, end - 1 : end]
    return passed


def _starting_points(trials: Array, floor: float, error: float) -> list[int]:
    """Choose cuts of doubling size, from the smallest at which a flawless record would pass."""
    if not len(trials):
        return []
    doublings = math.log2(max(trials[-1] * math.log(floor) / math.log(error), 1))
    runs = max(1, round(doublings))
    smallest = math.log(error / runs) / math.log(floor)
    starts = np.unique(np.searchsorted(trials, smallest * 2.0 ** np.arange(runs)))
    return starts[starts < len(trials)].tolist()


def _p_values(successes: Array, failures: Array, floor: float, least: float, most: float) -> Array:
    """Return p-values of the exact binomial test (Clopper-Pearson) that a rate is above the floor.

    The exact tail is slow, so a value surely below `least` is 0, and one surely above `most` is 1.
    """
    trials = successes + failures
    excess = successes - floor * trials
    # Bernstein's inequality settles most cuts, and Zubkov and Serov's bounds most of the rest.
    evidence = ratio(excess**2, 2 * (floor * (1 - floor) * trials + excess / 3))
    tails, close = (excess <= 0) * 1.0, (excess > 0) & (evidence < -math.log(least))
    won, lost = successes[close], failures[close]
    bounded = (_signed_root(won, lost, floor) < -normal_quantile(most)) * 1.0
    unsure = (bounded == 0) & ~(_signed_root(won - 1, lost + 1, floor) > -normal_quantile(least))
    bounded[unsure] = incomplete_beta(won[unsure], lost[unsure] + 1, floor)
    tails[close] = bounded
    return tails


def _signed_root(successes: Array, failures: Array, floor: float) -> Array:
    """Return the signed root of the likelihood ratio statistic, or NaN for a negative count."""
    share = successes / (successes + failures)
    with np.errstate(divide="ignore", invalid="ignore"):
        lost = np.where(failures > 0, failures * np.log((1 - share) / (1 - floor)), 0)
        return np.sign(share - floor) * np.sqrt(2 * (successes * np.log(share / floor) + lost))
