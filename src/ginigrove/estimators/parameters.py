"""The valid values of the forest's arguments, in the form that scikit-learn checks."""

from numbers import Integral, Real
from typing import Any

from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions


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
