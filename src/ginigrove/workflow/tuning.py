"""Choosing the forest's leaf size, columns a split and number of trees from out-of-bag scores.

A forest's squared error is that of an endless one, plus noise that falls as trees are added. Two
batches of trees show how large the noise is. Without it, a few trees compare settings fairly, and
its size says when more trees have stopped helping. docs/forest.md has the rules.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.estimators.forest import RandomForestClassifier
from ginigrove.estimators.growth import Growth, Votes
from ginigrove.forest.bagging import balancing_weights
from ginigrove.forest.trees import Joiner
from ginigrove.runtime.progress import as_part_of
from ginigrove.workflow.options import TrainOptions
from ginigrove.workflow.rows import Part

_LEAF_SIZES = (1, 3, 8, 20, 50)
# A setting must remove this much more of the classes' variance, or chance would often choose.
_MARGIN = 0.003
_TRIAL_ONE_IN, _FEWEST_TRIAL_ROWS, _MOST_TRIAL_ROWS = 8, 8_000, 50_000
_TRIAL_BATCH, _SMALL_TABLE_ROWS = 32, 2_000  # a small table gets twice the trees
_RARE_CLASSES_SHARE = 0.2

_BATCH, _MOST_TREES = 50, 500
_SETTLED_SHARE_OF_ERROR, _SETTLED_SHARE_OF_SPREAD = 0.01, 0.025


class Shape(NamedTuple):
    min_samples_leaf: int = 1
    max_features: int | str = "sqrt"


class _Errors(NamedTuple):
    """Mean squares of out-of-bag scores, as shares of the classes' variance. NaN without rows."""

    total: float
    noise: float
    spread: float


def new_forest(options: TrainOptions, shape: Shape) -> RandomForestClassifier:
    return RandomForestClassifier(
        n_jobs=options.threads or -1,
        random_state=int(options.seed),
        bagging=options.bagging,
        min_samples_leaf=shape.min_samples_leaf,
        max_features=shape.max_features,
    )


def class_rates(counts: NDArray[np.integer], size: float) -> NDArray[np.float64]:
    """The share of each class to draw for `size` rows. Rare classes get more than their due."""
    reserved = np.minimum(counts, max(_RARE_CLASSES_SHARE * size / len(counts), 20))
    is_rare = reserved > counts * size / counts.sum()
    common = max(size - reserved[is_rare].sum(), 0) / max(counts[~is_rare].sum(), 1)
    return np.clip(reserved / np.maximum(counts, 1), common, None).clip(max=1)


def choose_shape(table: Part, options: TrainOptions) -> Shape:
    """Start from scikit-learn's defaults, and move only while a step clearly helps."""
    features, codes, _ = table
    random = np.random.default_rng(options.seed)
    size = np.clip(len(codes) // _TRIAL_ONE_IN, _FEWEST_TRIAL_ROWS, _MOST_TRIAL_ROWS)
    rows = np.flatnonzero(random.random(len(codes)) < class_rates(np.bincount(codes), size)[codes])
    # Other bags than the final forest's, so that no luck of these trees carries over to its scores.
    forest = new_forest(options, Shape()).set_params(random_state=int(random.integers(2**32)))
    trial = Growth(forest, *table.take(rows))
    batch = _TRIAL_BATCH * (2 if len(rows) < _SMALL_TABLE_ROWS else 1)

    @functools.cache
    def error(shape: Shape) -> float:
        forest.set_params(**shape._asdict())
        with as_part_of("Tuning", 2 * batch * error.cache_info().currsize, 0):
            halves = [
                trial.votes(n, trial.trees(n)) for n in (range(batch), range(batch, 2 * batch))
            ]
        errors = _measure(trial, *halves)
        return errors.total - errors.noise

    def step(shape: Shape, *others: Shape) -> Shape:
        better = [other for other in others if error(other) < error(shape) - _MARGIN]
        return min(better, key=error, default=shape)

    def with_larger_leaves(shape: Shape) -> Shape:
        for size in _LEAF_SIZES[_LEAF_SIZES.index(shape.min_samples_leaf) + 1 :]:
            if step(shape, larger := shape._replace(min_samples_leaf=size)) == shape:
                break
            shape = larger
        return shape

    usual = math.isqrt(features.width)
    shape = with_larger_leaves(Shape(1, usual))
    fewer, more = (
        shape._replace(max_features=count)
        for count in (max(usual // 2, 1), min(2 * usual, features.width))
    )
    shape = step(shape, fewer, more)
    # Stronger splits overfit sooner, so larger leaves may pay now.
    return with_larger_leaves(shape) if shape == more else shape


def grow_until_settled(growth: Growth) -> RandomForestClassifier:
    joiner, batches = Joiner(2), []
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
