"""The weights and sampling arguments, resolved into what each tree draws."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.targets import Weights
from ginigrove.forest.grow.bagging import Sampling, plan_bags


def plan_sampling(
    parameters: ForestParameters,
    labels: NDArray[np.int32],
    weights: Weights | None,
    groups: Any,
    weighted_draws: bool = True,
) -> Sampling:
    """Plan what each tree draws.

    Weights steer the draws of a bootstrap, as in scikit-learn, or else weigh the rows in splits.
    """
    if weights is not None and not weights.any():
        raise ValueError("Every row has a weight of zero. At least one must be positive.")
    rows = np.argsort(labels, kind="stable")
    if weights is not None:
        rows = rows[weights[rows] > 0]
    kept = None if weights is None else weights[rows]
    if parameters.bootstrap:
        n_draws = _count_draws(parameters.max_samples, len(labels), weights)
        groups = None if groups is None else groups[rows]
        chances, kept = (kept, None) if weighted_draws else (None, kept)
        bagging = plan_bags(labels[rows], parameters.bagging, n_draws, chances, groups)
        return Sampling(len(labels), rows, bagging, None if kept is None else _rescaled(kept))
    if parameters.max_samples is not None:
        raise ValueError(
            "`max_sample` cannot be set if `bootstrap=False`. Either switch to `bootstrap=True` "
            "or set `max_sample=None`."
        )
    if parameters.oob_score:
        raise ValueError("Out of bag estimation only available if bootstrap=True")
    if parameters.bagging != "uniform" or groups is not None:
        raise ValueError("`bagging` and `groups` have no effect unless `bootstrap=True`.")
    return Sampling(len(labels), rows, None, None if kept is None else _rescaled(kept))


def small_bags_message(bagging: str, labels: NDArray[np.int32]) -> str | None:
    """A warning if one tiny class would shrink every balanced bag to a handful of rows."""
    if bagging != "balanced":
        return None
    sizes = np.unique(labels, return_counts=True)[1]
    if 10 * sizes.min() >= np.median(sizes) or (len(sizes) == 2 and sizes.min() >= 30):
        return None
    return (
        f"Balanced bagging draws {sizes.min()} rows of each class, the size of the smallest, so a "
        f"tree learns from at most {sizes.min() * len(sizes):,} of the {len(labels):,} rows. Use "
        "stratified bagging, or merge that class with another."
    )


def _rescaled(weights: Weights) -> Weights | None:
    """Scale huge or tiny weights by a power of two, or return None if all are 1.

    Gains hold the fourth power of a weight, which could overflow.
    """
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
