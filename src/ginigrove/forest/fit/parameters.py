"""The arguments of `RandomForestClassifier`, and the plain numbers that they stand for."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ginigrove.forest.fit.targets import Target
from ginigrove.forest.split.settings import UNLIMITED, ExtraSettings, Settings


@dataclass(frozen=True)
class ForestParameters:
    """The estimator's arguments and defaults, without scikit-learn, which is slow to load."""

    n_estimators: int = 100
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: str | float | None = "sqrt"
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    oob_score: Any = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0
    warm_start: bool = False
    class_weight: Any = None
    ccp_alpha: float = 0.0
    max_samples: float | None = None
    monotonic_cst: Any = None
    categorical_features: Any = None
    max_ordered_levels: int | None = None
    bagging: Any = "uniform"

    def settings(self, n_rows: int, n_columns: int) -> Settings:
        """The limits on a tree, as counts for a table of this shape."""

        def rows(count: float) -> int:
            whole = int(count) if isinstance(count, Integral) else math.ceil(count * n_rows)
            return min(whole, n_rows + 1)

        min_leaf_rows = rows(self.min_samples_leaf)
        # A tree with so many leaves can be no deeper.
        deepest = (self.max_leaf_nodes or UNLIMITED) - 1
        return Settings(
            max_features=_count_features(self.max_features, n_columns),
            max_depth=int(min(self.max_depth or UNLIMITED, deepest, UNLIMITED)),
            min_split_rows=max(rows(self.min_samples_split), 2 * min_leaf_rows),
            min_leaf_rows=min_leaf_rows,
            min_leaf_share=float(self.min_weight_fraction_leaf),
            min_decrease=float(self.min_impurity_decrease),
            max_ordered_levels=int(min(self.max_ordered_levels or UNLIMITED, UNLIMITED)),
        )

    def extras(self, levels: Any, target: Target) -> ExtraSettings:
        """Return the criterion, constraints and pruning. Raise ValueError if they do not fit."""
        directions = None
        if self.monotonic_cst is not None:
            directions = _directions(np.asarray(self.monotonic_cst), levels, target)
        is_entropy = self.criterion != "gini"
        return ExtraSettings(is_entropy, directions, self.max_leaf_nodes, float(self.ccp_alpha))


def _directions(given: Any, levels: Any, target: Target) -> tuple[int, ...] | None:
    if len(target.classes) > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if given.shape != (len(levels),):
        raise ValueError(
            f"monotonic_cst has shape {given.shape[0] if given.ndim == 1 else given.shape} but the "
            f"input data X has {len(levels)} features."
        )
    if not np.isin(given, [-1, 0, 1]).all():
        raise ValueError(
            "monotonic_cst must be None or an array-like of -1, 0 or 1, "
            f"but got {np.unique(given)}."
        )
    if len(target.classes[0]) > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification"
        )
    if np.any(given[levels > 0]):
        raise ValueError("A categorical feature has no order, so its monotonic_cst must be 0.")
    return tuple(map(int, given)) if given.any() and len(target.classes[0]) == 2 else None


def _count_features(choice: Any, n_columns: int) -> int:
    if choice is None:
        return n_columns
    if isinstance(choice, str):
        return max(1, int(math.sqrt(n_columns) if choice == "sqrt" else math.log2(n_columns)))
    return min(
        n_columns, max(1, int(choice if isinstance(choice, Integral) else choice * n_columns))
    )
