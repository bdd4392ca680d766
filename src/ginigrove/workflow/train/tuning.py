"""Choosing the forest's settings and its number of trees from out-of-bag scores.

A forest's squared error is that of an infinite forest, plus noise that falls as trees are added.
Two batches of trees measure the noise. With it subtracted, a few trees compare settings fairly, and
its size says when more trees have stopped helping. docs/forest.md has the rules.
"""

import functools
import math
from collections.abc import Container
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.fit.fitter import ForestFitter, Votes, tree_seeds
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.subsample import class_rates
from ginigrove.forest.grow.bagging import balancing_weights
from ginigrove.runtime.progress import as_part_of
from ginigrove.workflow.inputs.matrix import TrainingData
from ginigrove.workflow.inputs.options import UNTUNED_TREES

_LEAF_SIZES = (1, 3, 8, 20, 50)
# Larger leaves grow sooner and settle with fewer trees, but blur a class of few rows. Tuning starts
# from the largest of these for which the rarest class has so many rows.
_FIRST_LEAVES = {1: 0, 3: 200, 8: 1_000}
# A setting must remove this much more of the classes' variance, or chance would often choose.
# Where little is explained at all, a share of that little will do.
_MARGIN, _MARGIN_OF_SIGNAL = 0.003, 0.03
_LEVEL_LIMITS = (32, 256, math.inf)
_TRIAL_ONE_IN, _FEWEST_TRIAL_ROWS = 4, 300_000
# These bound the number of trees in each of two batches.
_TRIAL_WORK, _FEWEST_TRIAL_TREES, _MOST_TRIAL_TREES = 120_000, 8, 40

BATCH_TREES, _MOST_TREES = 50, 500
_SETTLED_SHARE_OF_ERROR, _SETTLED_SHARE_OF_SPREAD = 0.015, 0.035


class _Grid(NamedTuple):
    """The values of one setting in order, and the one that tuning starts from."""

    first: Any
    values: list[Any]


class _Errors(NamedTuple):
    """Mean squares of out-of-bag scores, as shares of the classes' variance. NaN without rows."""

    total: float
    noise: float
    spread: float

    def calibrated(self, share_of_noise: float) -> float:
        """Return the error after calibration, if only `share_of_noise` of the noise remained."""
        covariance = max((1 + self.spread - self.total) / 2, 0.0)
        spread = max(self.spread - self.noise * (1 - share_of_noise), self.noise * share_of_noise)
        return 1 - covariance**2 / spread if spread > 0 else math.nan


def tune(
    data: TrainingData, fitter: ForestFitter, start: ForestParameters, fixed: Container[str] = ()
) -> ForestParameters:
    """Tune all but the `fixed` settings, moving from `start` only while a step clearly helps.

    `fitter` must have been made from `data`.
    """
    random, n_rows = np.random.default_rng(start.random_state), len(data.codes)
    # Trials grow few trees on many rows, since a small sample's best settings can be the worst.
    rates = class_rates(np.bincount(data.codes), max(n_rows // _TRIAL_ONE_IN, _FEWEST_TRIAL_ROWS))
    rows = np.flatnonzero(random.random(n_rows) < rates[data.codes])
    part = data if len(rows) == n_rows else data.take(rows)
    trial = fitter if part is data else part.fitter(start)
    batch = int(np.clip(_TRIAL_WORK // len(rows), _FEWEST_TRIAL_TREES, _MOST_TRIAL_TREES))
    # The bags differ from the final forest's, so that no luck carries over to its scores.
    seeds = tree_seeds(np.random.RandomState(random.integers(2**32)), 2 * batch)

    @functools.cache
    def error(tried: ForestParameters) -> float:
        with as_part_of("Tuning", 2 * batch * error.cache_info().currsize, 0):
            grown = trial.grow(tried, seeds)
        halves = [grown.subset(slice(first, first + batch)) for first in (0, batch)]
        votes = [trial.votes(half, part.matrix) for half in halves]
        return _measure(part, start, *votes).calibrated(2 * batch / UNTUNED_TREES)

    def walk(origin: ForestParameters, name: str, values: list[Any]) -> ForestParameters:
        """Try a setting's `values` in turn while each clearly helps. Return the best parameters."""
        best = origin
        for value in values:
            further, own = replace(origin, **{name: value}), error(best)
            margin = min(_MARGIN, _MARGIN_OF_SIGNAL * (1 - own))
            # Smaller leaves are the textbook's forest, so any gain is reason enough for them.
            is_finer = name == "min_samples_leaf" and value < origin.min_samples_leaf
            if error(further) < own - margin * (not is_finer):
                best = further
            # A limit on levels helps only once it reaches the columns that overfit.
            elif name != "max_ordered_levels":
                break
        return best

    def settle(origin: ForestParameters, name: str, both_ways: bool) -> ForestParameters:
        values = grids[name].values
        place = values.index(getattr(origin, name))
        best = walk(origin, name, values[place + 1 :])
        return walk(origin, name, values[:place][::-1]) if both_ways and best == origin else best

    grids = {name: own for name, own in _grids(data).items() if name not in fixed}
    chosen = first = replace(start, **{name: grid.first for name, grid in grids.items()})
    for name in grids:
        chosen = settle(chosen, name, both_ways=True)
    if chosen.max_features != first.max_features:  # Stronger splits overfit sooner.
        for name in [name for name in grids if name != "max_features"]:
            chosen = settle(chosen, name, both_ways=False)
    return chosen


def _grids(data: TrainingData) -> dict[str, _Grid]:
    """Give, for each setting, the value to start from and all the values in order."""
    matrix, rarest = data.matrix, np.unique(data.codes, return_counts=True)[1].min()
    usual = math.isqrt(matrix.n_columns)
    levels = set(matrix.levels.tolist())
    limits = [low for low, high in pairwise(_LEVEL_LIMITS) if any(low < n <= high for n in levels)]
    counts = {min(max(int(usual * factor), 1), matrix.n_columns) for factor in (0.5, 1, 2, 4)}
    leaf = max(size for size, fewest_rows in _FIRST_LEAVES.items() if rarest >= fewest_rows)
    return {
        "min_samples_leaf": _Grid(leaf, list(_LEAF_SIZES)),
        "max_ordered_levels": _Grid(None, [None, *reversed(limits)]),
        "max_features": _Grid(usual, sorted(counts)),
    }


def trees_needed(
    data: TrainingData, parameters: ForestParameters, earlier: Votes, latest: Votes, n_trees: int
) -> int:
    """Estimate from the votes of `n_trees` trees how many are needed before more stop helping."""
    errors = _measure(data, parameters, earlier, latest)
    allowed = min(_SETTLED_SHARE_OF_ERROR * errors.total, _SETTLED_SHARE_OF_SPREAD * errors.spread)
    if not allowed > 0:
        return n_trees
    return min(math.ceil(n_trees * errors.noise / allowed / BATCH_TREES) * BATCH_TREES, _MOST_TREES)


def _measure(
    data: TrainingData, parameters: ForestParameters, first: Votes, second: Votes
) -> _Errors:
    rows = np.flatnonzero((first.voters > 0) & (second.voters > 0))
    labels, both = data.codes[rows], first.plus(second)
    if not len(rows) or np.ptp(labels) == 0:
        return _Errors(math.nan, math.nan, math.nan)
    # Balanced bags give scores for a world of equal classes, so measure them in that world.
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    if parameters.bagging == "balanced" or parameters.class_weight:
        weights *= balancing_weights(labels, weights)
    weights /= weights.sum()
    variance = 1 - np.square(np.bincount(labels, weights)).sum()

    def mean_square(gaps: NDArray[np.float64], factors: NDArray[np.float64] | float = 1.0) -> float:
        return float((np.einsum("rc,rc->r", gaps, gaps) * factors * weights).sum() / variance)

    share = (first.voters / np.maximum(both.voters, 1))[rows]
    noise = mean_square((first.means() - second.means())[rows], share * (1 - share))
    scores = both.means()[rows]
    spread = mean_square(scores - np.einsum("r,rc->c", weights, scores))
    scores[np.arange(len(rows)), labels] -= 1
    return _Errors(mean_square(scores), noise, spread)
