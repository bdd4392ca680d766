"""scikit-learn's weights and sampling arguments, resolved into what each tree draws."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d
from sklearn.utils.validation import _check_sample_weight

from ginigrove.estimators.targets import Target, Weights, apply_class_weight
from ginigrove.forest.grow.bagging import Bagging, draw_bag, plan_bags
from ginigrove.forest.grow.grower import TrainingSet, rank_matrix
from ginigrove.forest.matrix import Matrix
from ginigrove.runtime.random import new_stream
from ginigrove.runtime.threads import map_in_threads


@dataclass(frozen=True)
class Sampling:
    n_rows: int
    rows: NDArray[np.intp]  # those of positive weight, sorted by class, as the trees number them
    bagging: Bagging | None
    weights: Weights | None  # of `rows`, where the trees see more than draw counts

    def draws(self, seed: int) -> NDArray[np.int32]:
        """How often the tree of this seed drew each of the caller's rows."""
        draws = np.zeros(self.n_rows, np.int32)
        draws[self.rows] = 1 if self.bagging is None else draw_bag(self.bagging, new_stream(seed))
        return draws


def in_bag_bits(
    samplings: Sequence[Sampling], seeds: Sequence[int], n_rows: int, threads: int
) -> NDArray[np.uint8]:
    """A tree grown on a table of another length may have seen any row, so it scores none."""

    def pack(tree: int) -> NDArray[np.uint8]:
        own = samplings[tree]
        draws = own.draws(seeds[tree]) if own.n_rows == n_rows else np.ones(n_rows)
        return np.packbits(draws > 0, bitorder="little")

    return np.array(map_in_threads(pack, range(len(seeds)), threads))


def plan_training(
    forest: Any, matrix: Matrix, target: Target, sample_weight: Any, groups: Any, threads: int
) -> tuple[TrainingSet, Sampling]:
    labels, n_labels, label_classes = target.labels()
    weights = None
    if sample_weight is not None:
        weights = _check_sample_weight(
            sample_weight, labels, dtype=np.float64, ensure_non_negative=True
        )
    balance_each_bag = bool(forest.class_weight == "balanced_subsample" and forest.bootstrap)
    if not balance_each_bag:
        weights = apply_class_weight(forest.class_weight, target, weights)
    groups = None if groups is None else column_or_1d(groups)
    sampling = plan_sampling(forest, labels, weights, groups)
    data = TrainingSet(
        *rank_matrix(matrix, sampling.rows, threads), matrix.levels, labels[sampling.rows],
        n_labels, sampling.bagging, sampling.weights, balance_each_bag, label_classes,
    )  # fmt: skip
    return data, sampling


def plan_sampling(
    forest: Any, labels: NDArray[np.int32], weights: Weights | None, groups: Any
) -> Sampling:
    """As in scikit-learn, weights steer the draws of a bootstrap, and else weigh the rows."""
    if weights is not None and not weights.any():
        raise ValueError("Every row has a weight of zero. At least one must be positive.")
    rows = np.argsort(labels, kind="stable")
    if weights is not None:
        rows = rows[weights[rows] > 0]
    kept = None if weights is None else weights[rows]
    if forest.bootstrap:
        n_draws = _count_draws(forest.max_samples, len(labels), weights)
        groups = None if groups is None else groups[rows]
        bagging = plan_bags(labels[rows], forest.bagging, n_draws, kept, groups)
        return Sampling(len(labels), rows, bagging, None)
    if forest.max_samples is not None:
        raise ValueError(
            "`max_sample` cannot be set if `bootstrap=False`. Either switch to `bootstrap=True` "
            "or set `max_sample=None`."
        )
    if forest.oob_score:
        raise ValueError("Out of bag estimation only available if bootstrap=True")
    if forest.bagging != "uniform" or groups is not None:
        raise ValueError("`bagging` and `groups` have no effect unless `bootstrap=True`.")
    return Sampling(len(labels), rows, None, None if kept is None else _tame(kept))


def _tame(weights: Weights) -> Weights | None:
    """Gains hold the fourth power of a weight, so scale huge or tiny ones by a power of two."""
    if np.all(weights == 1):
        return None
    exponent = np.frexp(weights.max())[1]
    scaled = np.ldexp(weights, -exponent) if abs(exponent) > 60 else weights
    return np.maximum(scaled, np.finfo(np.float64).tiny)


def _count_draws(max_samples: float | None, n_rows: int, weights: Weights | None) -> int:
    if max_samples is None:
        return n_rows
    if isinstance(max_samples, Integral):
        n_draws = int(max_samples)
    else:
        n_draws = max(int(max_samples * (n_rows if weights is None else weights.sum())), 1)
        if n_draws < max(10, n_rows ** (1 / 3)):
            warnings.warn(
                f"Using the fractional value {max_samples=} draws only {n_draws} rows for each "
                "tree. Pass a whole number to choose the size of the sample.",
                stacklevel=2,
            )
    if n_draws >= 2**31:
        raise ValueError(f"max_samples asks for {n_draws:,} draws a tree; the limit is 2**31 - 1.")
    return n_draws
