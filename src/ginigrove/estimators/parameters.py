"""The forest's arguments: which values are valid, and the plain numbers they stand for."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from ginigrove.estimators.targets import Target
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.split.settings import UNLIMITED, Extras, Settings


def _at_least(low: int) -> Interval:
    return Interval(Integral, low, None, closed="left")


def _fraction(closed: str) -> Interval:
    return Interval(RealNotInt, 0.0, 1.0, closed=closed)


CONSTRAINTS: dict[str, list[Any]] = {
    "n_estimators": [_at_least(1)],
    "criterion": [StrOptions({"gini", "entropy", "log_loss"})],
    "max_depth": [_at_least(1), None],
    "min_samples_split": [_at_least(2), _fraction("right")],
    "min_samples_leaf": [_at_least(1), _fraction("neither")],
    "min_weight_fraction_leaf": [Interval(Real, 0.0, 0.5, closed="both")],
    "max_features": [_at_least(1), _fraction("right"), StrOptions({"sqrt", "log2"}), None],
    "max_leaf_nodes": [_at_least(2), None],
    "min_impurity_decrease": [Interval(Real, 0.0, None, closed="left")],
    "bootstrap": ["boolean"],
    "oob_score": ["boolean", callable],
    "n_jobs": [Integral, None],
    "random_state": ["random_state"],
    "verbose": ["verbose"],
    "warm_start": ["boolean"],
    "ccp_alpha": [Interval(Real, 0.0, None, closed="left")],
    "monotonic_cst": ["array-like", None],
    "class_weight": [StrOptions({"balanced", "balanced_subsample"}), dict, list, None],
    "max_samples": [_at_least(1), Interval(RealNotInt, 0.0, None, closed="neither"), None],
    "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    "max_ordered_levels": [_at_least(1), None],
    "bagging": [StrOptions({"uniform", "stratified", "balanced"})],
}


def resolve_settings(forest: Any, n_rows: int, n_columns: int) -> Settings:
    def rows(count: float) -> int:
        whole = int(count) if isinstance(count, Integral) else math.ceil(count * n_rows)
        return min(whole, n_rows + 1)

    min_leaf_rows = rows(forest.min_samples_leaf)
    # A tree with so many leaves can be no deeper.
    deepest = (forest.max_leaf_nodes or UNLIMITED) - 1
    return Settings(
        max_features=_count_features(forest.max_features, n_columns),
        max_depth=int(min(forest.max_depth or UNLIMITED, deepest, UNLIMITED)),
        min_split_rows=max(rows(forest.min_samples_split), 2 * min_leaf_rows),
        min_leaf_rows=min_leaf_rows,
        min_leaf_share=float(forest.min_weight_fraction_leaf),
        min_decrease=float(forest.min_impurity_decrease),
        max_ordered_levels=int(min(forest.max_ordered_levels or UNLIMITED, UNLIMITED)),
    )


def resolve_extras(forest: Any, matrix: Matrix, target: Target) -> Extras:
    directions = None
    if forest.monotonic_cst is not None:
        directions = _directions(np.asarray(forest.monotonic_cst), matrix, target)
    return Extras(
        is_entropy=forest.criterion != "gini",
        directions=directions,
        max_leaves=forest.max_leaf_nodes,
        leaf_cost=float(forest.ccp_alpha),
    )


def _directions(given: Any, matrix: Matrix, target: Target) -> tuple[int, ...] | None:
    if len(target.classes) > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if given.shape != (matrix.n_columns,):
        raise ValueError(
            f"monotonic_cst has shape {given.shape[0] if given.ndim == 1 else given.shape} but the "
            f"input data X has {matrix.n_columns} features."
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
    if np.any(given[matrix.levels > 0]):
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
