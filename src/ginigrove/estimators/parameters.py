"""The forest's arguments: which values are valid, and the plain numbers they stand for."""

import math
from numbers import Integral, Real
from typing import Any

from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from ginigrove.forest.settings import UNLIMITED, Settings


def _at_least(low: int) -> Interval:
    return Interval(Integral, low, None, closed="left")


def _fraction(closed: str) -> Interval:
    return Interval(RealNotInt, 0.0, 1.0, closed=closed)


CONSTRAINTS: dict[str, list[Any]] = {
    "n_estimators": [_at_least(1)],
    "criterion": [StrOptions({"gini"})],
    "max_depth": [_at_least(1), None],
    "min_samples_split": [_at_least(2), _fraction("right")],
    "min_samples_leaf": [_at_least(1), _fraction("neither")],
    "min_weight_fraction_leaf": [Interval(Real, 0.0, 0.5, closed="both")],
    "max_features": [_at_least(1), _fraction("right"), StrOptions({"sqrt", "log2"}), None],
    "min_impurity_decrease": [Interval(Real, 0.0, None, closed="left")],
    "bootstrap": ["boolean"],
    "oob_score": ["boolean", callable],
    "n_jobs": [Integral, None],
    "random_state": ["random_state"],
    "verbose": ["verbose"],
    "class_weight": [StrOptions({"balanced", "balanced_subsample"}), dict, list, None],
    "max_samples": [_at_least(1), Interval(RealNotInt, 0.0, None, closed="neither"), None],
    "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    "bagging": [StrOptions({"uniform", "stratified", "balanced"})],
}


def resolve_settings(forest: Any, n_rows: int, n_columns: int) -> Settings:
    def rows(count: float) -> int:
        whole = int(count) if isinstance(count, Integral) else math.ceil(count * n_rows)
        return min(whole, n_rows + 1)

    min_leaf_rows = rows(forest.min_samples_leaf)
    return Settings(
        max_features=_count_features(forest.max_features, n_columns),
        max_depth=min(int(forest.max_depth or UNLIMITED), UNLIMITED),
        min_split_rows=max(rows(forest.min_samples_split), 2 * min_leaf_rows),
        min_leaf_rows=min_leaf_rows,
        min_leaf_share=float(forest.min_weight_fraction_leaf),
        min_decrease=float(forest.min_impurity_decrease),
    )


def _count_features(choice: Any, n_columns: int) -> int:
    if choice is None:
        return n_columns
    if isinstance(choice, str):
        return max(1, int(math.sqrt(n_columns) if choice == "sqrt" else math.log2(n_columns)))
    return min(
        n_columns, max(1, int(choice if isinstance(choice, Integral) else choice * n_columns))
    )
