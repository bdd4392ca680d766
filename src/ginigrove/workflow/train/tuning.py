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
from ginigrove.forest.matrix import Matrix
from ginigrove.runtime.progress import as_part_of
from ginigrove.workflow.inputs.matrix import TrainingData
from ginigrove.workflow.inputs.options import UNTUNED_TREES

_LEAF_SIZES = (1, 3, 8, 20, 50)
# A setting must remove this much more of the classes' variance, or chance would often choose.
# Where little is explained at all, a share of that little will do.
_MARGIN, _MARGIN_OF_SIGNAL = 0.003, 0.03
_LEVEL_LIMITS = (32, 256, math.inf)
_TRIAL_ONE_IN, _FEWEST_TRIAL_ROWS = 4, 300_000
_TRIAL_WORK, _FEWEST_TRIAL_TREES, _MOST_TRIAL_TREES = 200_000, 8, 64  # in each of two batches

BATCH_TREES, _MOST_TREES = 50, 500
_SETTLED_SHARE_OF_ERROR, _SETTLED_SHARE_OF_SPREAD = 0.01, 0.025


class _Errors(NamedTuple):
    """Mean squares of out-of-bag scores, as shares of the classes' variance. NaN without rows."""

    total: float
    noise: float
    spread: float

    def calibrated(self, share_of_noise: float) -> float:
        """The error with less noise, after the best rescaling: calibration will mend the scale."""
        covariance = max((1 + self.spread - self.total) / 2, 0.0)
        spread = max(self.spread - self.noise * (1 - share_of_noise), self.noise * share_of_noise)
        return 1 - covariance**2 / spread if spread > 0 else math.nan


def tune(
    data: TrainingData, fitter: ForestFitter, start: ForestParameters, fixed: Container[str] = ()
) -> ForestParameters:
    """Move from `start`, in all but the `fixed` settings, only while a step clearly helps.

    `fitter` is of `data`.
    """
    random, n_rows = np.random.default_rng(start.random_state), len(data.codes)
    # Few trees on many rows, since the best settings for a small sample can be the worst for all.
    rates = class_rates(np.bincount(data.codes), max(n_rows // _TRIAL_ONE_IN, _FEWEST_TRIAL_ROWS))
    rows = np.flatnonzero(random.random(n_rows) < rates[data.codes])
    part = data if len(rows) == n_rows else data.take(rows)
    trial = fitter if part is data else part.fitter(start)
    batch = int(np.clip(_TRIAL_WORK // len(rows), _FEWEST_TRIAL_TREES, _MOST_TRIAL_TREES))
    # Other bags than the final forest's, so that no luck of these trees carries over to its scores.
    seeds = tree_seeds(np.random.RandomState(random.integers(2**32)), 2 * batch)

    @functools.cache
    def error(tried: ForestParameters) -> float:
        votes = []
        for first in (0, batch):
            with as_part_of("Tuning", 2 * batch * error.cache_info().currsize + first, 0):
                votes.append(trial.votes(trial.grow(tried, seeds[first:][:batch]), part.matrix))
        return _measure(part, start, *votes).calibrated(2 * batch / UNTUNED_TREES)

    grids = [(name, values) for name, values in _grids(data.matrix) if name not in fixed]
    chosen = replace(start, **{name: values[0] for name, values in grids})
    again = [grid for grid in grids if grid[0] != "max_features"]  # stronger splits overfit sooner
    for name, values in [*grids, *again]:
        if (current := getattr(chosen, name)) not in values:
            continue
        best = chosen
        for value in values[values.index(current) + 1 :]:
            if not error(further := replace(chosen, **{name: value})) < error(best) + _MARGIN / 2:
                break
            best = min(best, further, key=error)
        if error(best) < error(chosen) - min(_MARGIN, _MARGIN_OF_SIGNAL * (1 - error(chosen))):
            chosen = best
    return chosen


def _grids(matrix: Matrix) -> list[tuple[str, list[Any]]]:
    """For each setting, the values to try in turn, from the default."""
    usual = math.isqrt(matrix.n_columns)
    levels = set(matrix.levels.tolist())
    limits = [low for low, high in pairwise(_LEVEL_LIMITS) if any(low < n <= high for n in levels)]
    grids: list[tuple[str, list[Any]]] = [
        ("min_samples_leaf", list(_LEAF_SIZES)),
        ("max_ordered_levels", [None, *reversed(limits)]),
        ("max_features", [min(usual * factor, matrix.n_columns) for factor in (1, 2, 4)]),
        ("max_features", [usual, max(usual // 2, 1)]),
    ]
    return [(name, list(dict.fromkeys(values))) for name, values in grids]


def trees_needed(
    data: TrainingData, parameters: ForestParameters, earlier: Votes, latest: Votes, n_trees: int
) -> int:
    """The number of trees beyond which more stop helping, from the votes of `n_trees` so far."""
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
