"""scikit-learn's weights and sampling arguments, resolved into what each tree draws."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.bagging import Bagging, draw_bag, plan_bags
from ginigrove.runtime.random import new_stream
from ginigrove.runtime.threads import map_in_threads

Weights = NDArray[np.float64]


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

    def in_bag_bits(self, seeds: list[int], threads: int) -> NDArray[np.uint8]:
        def pack(seed: int) -> NDArray[np.uint8]:
            return np.packbits(self.draws(seed) > 0, bitorder="little")

        return np.array(map_in_threads(pack, seeds, threads))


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
    for name, is_set in [
        ("`max_sample` cannot be set", forest.max_samples is not None),
        ("Out of bag estimation is not available", forest.oob_score),
        (
            "`bagging` and `groups` have no effect",
            forest.bagging != "uniform" or groups is not None,
        ),
    ]:
        if is_set:
            raise ValueError(f"{name} if `bootstrap=False`. Set `bootstrap=True`.")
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


def apply_class_weight(
    class_weight: Any, classes: NDArray[Any], labels: NDArray[np.int32], weights: Weights | None
) -> Weights | None:
    """Each row's weight times its class's."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, str):
        totals = np.bincount(labels, weights)
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    elif isinstance(class_weight, dict):
        unlisted = [label for label in classes.tolist() if label not in class_weight]
        if unlisted and len(classes) - len(unlisted) != len(class_weight):
            raise ValueError(f"The classes, {unlisted}, are not in class_weight")
        factors = np.array([class_weight.get(label, 1) for label in classes.tolist()], np.float64)
        if not np.all(np.isfinite(factors) & (factors >= 0)):
            raise ValueError(f"class_weight must be finite and not negative: {class_weight!r}.")
    else:
        raise ValueError("For one target column, class_weight is a dict or a preset, not a list.")
    return factors[labels] * (1.0 if weights is None else weights)
