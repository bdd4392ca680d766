"""Fitting trees, and their out-of-bag scores, to a matrix and its classes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.sampling import plan_sampling
from ginigrove.forest.fit.targets import Target, Weights, apply_class_weight
from ginigrove.forest.grow.grower import GrownTrees, TrainingSet, grow_forest
from ginigrove.forest.grow.lone_tree import send_missing_to_mean
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.split.ranking import rank_columns, rank_sparse_columns

Grow = Callable[..., GrownTrees]  # It takes the arguments of `grow_forest`.

# Weighted draws can put a rare class in nearly every bag. The few of its rows that escape are then
# scored by a tree or two, which says little about the whole forest.
_LEAST_COVERAGE = 0.95


class Votes(NamedTuple):
    """Each row's class shares, summed over the trees that never saw it."""

    sums: NDArray[np.float64]  # Rows by classes.
    voters: NDArray[np.int32]

    def means(self) -> NDArray[np.float64]:
        """Return each row's mean class shares, or NaN for a row that every tree saw."""
        with np.errstate(invalid="ignore"):
            return self.sums / self.voters[:, None]

    def plus(self, other: "Votes") -> "Votes":
        return Votes(self.sums + other.sums, self.voters + other.voters)


class ForestFitter:
    """Ranks a table once, and then grows any number of batches of trees on it.

    `parameters` settle the weights and the bags. Each batch may have its own limits on the trees.
    Where there was no missing value to learn from, one follows the larger child, as in
    scikit-learn. With `averages_unknown`, the trees average over the values that it could have.
    """

    def __init__(
        self,
        parameters: ForestParameters,
        matrix: Matrix,
        target: Target,
        weights: Weights | None = None,
        groups: NDArray[Any] | None = None,
        threads: int = 1,
        *,
        weighted_draws: bool = True,
        averages_unknown: bool = False,
    ) -> None:
        self.target, self.threads = target, threads
        is_lone = parameters.n_estimators == 1
        self._draws_missing_side = averages_unknown and not is_lone
        self._complete_columns = None  # Only a lone tree needs them.
        if averages_unknown and is_lone:
            self._complete_columns = ~np.isnan(matrix.cells).any(axis=0)
        labels, n_labels, label_classes = target.labels()
        by_bag = bool(parameters.class_weight == "balanced_subsample" and parameters.bootstrap)
        if not by_bag:
            weights = apply_class_weight(parameters.class_weight, target, weights)
        self.sampling = plan_sampling(parameters, labels, weights, groups, weighted_draws or by_bag)
        rows = self.sampling.rows
        if matrix.is_sparse:
            ranked, sparse = rank_sparse_columns(matrix, rows, threads)
        else:
            ranked, sparse = rank_columns(matrix, rows, threads), None
        labels, levels = labels[rows], matrix.levels
        self._data = TrainingSet(
            ranked, sparse, levels, labels, n_labels, self.sampling, by_bag, label_classes
        )

    def grow(
        self, parameters: ForestParameters, seeds: Sequence[int], grow: Grow | None = None
    ) -> GrownTrees:
        """Grow a tree for each seed, and keep its bag under `oob_score`.

        `grow` may work elsewhere.
        """
        settings = parameters.settings(self.sampling.n_rows, len(self._data.levels))
        extras = parameters.extras(self._data.levels, self.target)
        grown = (grow or grow_forest)(
            self._data,
            seeds,
            settings=settings._replace(draws_missing_side=self._draws_missing_side),
            threads=self.threads,
            extras=extras,
            keep_bags=bool(parameters.oob_score),
        )
        if self._complete_columns is not None:
            for index in range(len(seeds)):
                send_missing_to_mean(grown.trees.tree(index), self._complete_columns)
        return grown

    def votes(self, grown: GrownTrees, matrix: Matrix) -> Votes:
        """Sum the out-of-bag votes of the `grown` trees. `matrix` is the one that was ranked."""
        voters = np.zeros(matrix.n_rows, np.int32)
        for bag in grown.in_bag:
            voters += np.unpackbits(~bag, count=len(voters), bitorder="little")
        predictor = TreePredictor(grown.trees, sum(map(len, self.target.classes)))
        means = predictor.probabilities(matrix, self.threads, grown.in_bag)
        return Votes(np.where(voters[:, None] > 0, means * voters[:, None], 0.0), voters)


def tree_seeds(random: np.random.RandomState, n_trees: int) -> list[int]:
    """The seeds of a forest's first trees, so that growing in steps equals growing at once."""
    return random.randint(np.iinfo(np.int32).max, size=n_trees).tolist()


def poorly_scored_classes(
    codes: NDArray[Any], is_scored: NDArray[np.bool_], weights: Weights | None = None
) -> NDArray[np.intp]:
    """The classes with too few out-of-bag scores to go by. If there are any, cross-validate."""
    weights = np.ones(len(codes)) if weights is None else weights
    scored, whole = np.bincount(codes, weights * is_scored), np.bincount(codes, weights)
    return np.flatnonzero(scored < _LEAST_COVERAGE * whole)
