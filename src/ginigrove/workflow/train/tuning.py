"""Choosing the forest's settings and its number of trees from out-of-bag scores.

A forest's squared error is that of an endless one, plus noise that falls as trees are added. Two
batches of trees show how large the noise is. Without it, a few trees compare settings fairly, and
its size says when more trees have stopped helping. docs/forest.md has the rules.
"""

import functools
import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.estimators.growth import Growth, Votes
from ginigrove.forest.grow.bagging import balancing_weights
from ginigrove.forest.trees import TreeJoiner
from ginigrove.runtime.progress import as_part_of
from ginigrove.workflow.inputs.options import UNTUNED_TREES, TrainOptions
from ginigrove.workflow.inputs.rows import Part

_LEAF_SIZES = (1, 3, 8, 20, 50)
# A setting must remove this much more of the classes' variance, or chance would often choose.
# Where little is explained at all, a share of that little will do.
_MARGIN, _MARGIN_OF_SIGNAL = 0.003, 0.03
_LEVEL_LIMITS = (32, 256, math.inf)
_TRIAL_ONE_IN, _FEWEST_TRIAL_ROWS = 4, 300_000
_TRIAL_WORK, _FEWEST_TRIAL_TREES, _MOST_TRIAL_TREES = 200_000, 8, 64  # in each of two batches
_RARE_CLASSES_SHARE = 0.2

_BATCH, _MOST_TREES = 50, 500
_SETTLED_SHARE_OF_ERROR, _SETTLED_SHARE_OF_SPREAD = 0.01, 0.025


class Hyperparameters(NamedTuple):
    min_samples_leaf: int = 1
    max_features: int | str = "sqrt"
    max_ordered_levels: int | None = None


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


def new_forest(options: TrainOptions, shape: Hyperparameters) -> RandomForestClassifier:
    return RandomForestClassifier(
        n_jobs=options.threads or -1,
        random_state=int(options.seed),
        bagging=options.bagging,
    ).set_params(**shape._asdict())


def class_rates(counts: NDArray[np.integer], size: float) -> NDArray[np.float64]:
    """The share of each class to draw for `size` rows. Rare classes get more than their due."""
    reserved = np.minimum(counts, max(_RARE_CLASSES_SHARE * size / len(counts), 20))
    is_rare = reserved > counts * size / counts.sum()
    common = max(size - reserved[is_rare].sum(), 0) / max(counts[~is_rare].sum(), 1)
    return np.clip(reserved / np.maximum(counts, 1), common, None).clip(max=1)


def choose_shape(table: Part, options: TrainOptions) -> Hyperparameters:
    """Start from scikit-learn's defaults, and move only while a step clearly helps."""
    features, codes, _ = table
    random = np.random.default_rng(options.seed)
    # Few trees on many rows, since the best settings for a small sample can be the worst for all.
    size = max(len(codes) // _TRIAL_ONE_IN, _FEWEST_TRIAL_ROWS)
    rows = np.flatnonzero(random.random(len(codes)) < class_rates(np.bincount(codes), size)[codes])
    batch = int(np.clip(_TRIAL_WORK // len(rows), _FEWEST_TRIAL_TREES, _MOST_TRIAL_TREES))
    # Other bags than the final forest's, so that no luck of these trees carries over to its scores.
    forest = new_forest(options, Hyperparameters()).set_params(
        random_state=int(random.integers(2**32))
    )
    trial = Growth(forest, *table.take(rows))

    @functools.cache
    def error(shape: Hyperparameters) -> float:
        forest.set_params(**shape._asdict())
        votes = []
        for numbers in (range(batch), range(batch, 2 * batch)):
            with as_part_of("Tuning", 2 * batch * error.cache_info().currsize + numbers.start, 0):
                votes.append(trial.votes(numbers, trial.trees(numbers)))
        return _measure(trial, *votes).calibrated(2 * batch / UNTUNED_TREES)

    shape, ladders = Hyperparameters(max_features=math.isqrt(features.width)), _ladders(features)
    for name, values in [*ladders, *ladders[:2]]:  # stronger splits overfit sooner
        if (current := getattr(shape, name)) not in values:
            continue
        best = shape
        for value in values[values.index(current) + 1 :]:
            if not error(further := shape._replace(**{name: value})) < error(best) + _MARGIN / 2:
                break
            best = min(best, further, key=error)
        if error(best) < error(shape) - min(_MARGIN, _MARGIN_OF_SIGNAL * (1 - error(shape))):
            shape = best
    return shape


def _ladders(features: pl.DataFrame) -> list[tuple[str, list[Any]]]:
    """For each setting, the values to try in turn, from the default."""
    usual = math.isqrt(features.width)
    levels = {len(kind.categories) for kind in features.dtypes if isinstance(kind, pl.Enum)}
    limits = [low for low, high in pairwise(_LEVEL_LIMITS) if any(low < n <= high for n in levels)]
    ladders: list[tuple[str, list[Any]]] = [
        ("min_samples_leaf", list(_LEAF_SIZES)),
        ("max_ordered_levels", [None, *reversed(limits)]),
        ("max_features", [min(usual * factor, features.width) for factor in (1, 2, 4)]),
        ("max_features", [usual, max(usual // 2, 1)]),
    ]
    return [(name, list(dict.fromkeys(values))) for name, values in ladders]


def grow_until_settled(growth: Growth) -> RandomForestClassifier:
    joiner, batches = TreeJoiner(2), []
    n_trees, wanted = 0, _BATCH
    while n_trees < wanted:
        numbers = range(n_trees, wanted)
        with as_part_of("Growing trees", n_trees, max(wanted, 2 * _BATCH)):
            trees = growth.trees(numbers)
        batches.append(growth.votes(numbers, trees))
        joiner.add(trees)
        n_trees = wanted
        if len(batches) == 1:
            wanted += _BATCH
            continue
        errors = _measure(growth, *batches)
        batches = [batches[0].plus(batches[1])]
        wanted = _trees_to_settle(errors, n_trees)
    del trees
    return growth.finish(joiner.close(), batches[0])


def _trees_to_settle(errors: _Errors, n_trees: int) -> int:
    allowed = min(_SETTLED_SHARE_OF_ERROR * errors.total, _SETTLED_SHARE_OF_SPREAD * errors.spread)
    if not allowed > 0:
        return n_trees
    return min(math.ceil(n_trees * errors.noise / allowed / _BATCH) * _BATCH, _MOST_TREES)


def _measure(growth: Growth, first: Votes, second: Votes) -> _Errors:
    rows = np.flatnonzero((first.voters > 0) & (second.voters > 0))
    labels, both = growth.labels[rows], first.plus(second)
    if not len(rows) or np.ptp(labels) == 0:
        return _Errors(math.nan, math.nan, math.nan)
    # Balanced bags give scores for a world of equal classes, so judge them in that world.
    is_balanced = growth.forest.bagging == "balanced"
    weights = balancing_weights(labels, None) if is_balanced else np.ones(len(rows))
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
