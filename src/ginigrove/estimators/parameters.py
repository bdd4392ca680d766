"""The valid values of the estimators' arguments. scikit-learn's own checks of them are private."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import issparse

Constraint = tuple[str, Callable[[Any], bool]]  # A kind of value in words, and the test for it.


def check_parameters(estimator: Any, constraints: dict[str, list[Constraint]]) -> None:
    """Refuse an argument of the estimator that meets none of its constraints."""
    for name, allowed in constraints.items():
        value = getattr(estimator, name)
        if not any(holds(value) for _, holds in allowed):
            from ginigrove.runtime.sklearn_private import InvalidParameterError

            raise InvalidParameterError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{' or '.join(words for words, _ in allowed)}. Got {value!r} instead."
            )


def _instance(words: str, *kinds: type) -> Constraint:
    return words, lambda value: isinstance(value, kinds)


def _one_of(*options: str) -> Constraint:
    return f"a str among {options}", lambda value: isinstance(value, str) and value in options


def _int(low: int, end: float = inf) -> Constraint:
    words = f"an int in the range [{low}, {end})"
    return words, lambda value: isinstance(value, Integral) and low <= int(value) < end


def _float(interval: str, holds: Callable[[Any], bool]) -> Constraint:
    return (
        f"a float in the range {interval}",
        lambda value: isinstance(value, Real) and holds(value),
    )


def _has(*methods: str) -> Constraint:
    words = f"an object implementing {' and '.join(map(repr, methods))}"
    return words, lambda value: all(callable(getattr(value, name, None)) for name in methods)


_NONE, _BOOL = _instance("None", type(None)), _instance("a bool", bool, np.bool_)
_NOT_NEGATIVE = _float("[0, inf)", lambda value: 0 <= value < inf)
# A whole number is a count of rows or columns, and any other is a share of them.
_SHARE = _float("(0, 1]", lambda value: 0 < value <= 1 and not isinstance(value, Integral))
_ARRAY: Constraint = (
    "an array-like",
    lambda value: hasattr(value, "__len__") and not np.isscalar(value) and not issparse(value),
)

FOREST_CONSTRAINTS = {
    "n_estimators": [_int(1)],
    "criterion": [_one_of("gini", "entropy", "log_loss")],
    "max_depth": [_int(1), _NONE],
    "min_samples_split": [_int(2), _SHARE],
    "min_samples_leaf": [_int(1), _float("(0, 1)", lambda value: 0 < value < 1)],
    "min_weight_fraction_leaf": [_float("[0, 0.5]", lambda value: 0 <= value <= 0.5)],
    "max_features": [_int(1), _SHARE, _one_of("sqrt", "log2"), _NONE],
    "max_leaf_nodes": [_int(2), _NONE],
    "min_impurity_decrease": [_NOT_NEGATIVE],
    "bootstrap": [_BOOL],
    "oob_score": [_BOOL, ("a callable", callable)],
    "n_jobs": [_instance("an int", Integral), _NONE],
    "random_state": [_int(0, 2**32), _instance("a RandomState", np.random.RandomState), _NONE],
    "verbose": [_int(0), _BOOL],
    "warm_start": [_BOOL],
    "ccp_alpha": [_NOT_NEGATIVE],
    "monotonic_cst": [_ARRAY, _NONE],
    "class_weight": [
        _one_of("balanced", "balanced_subsample"),
        _instance("a dict or a list", dict, list),
        _NONE,
    ],
    "max_samples": [_int(1), _float("(0, inf)", lambda value: 0 < value < inf), _NONE],
    "categorical_features": [_ARRAY, _one_of("from_dtype"), _NONE],
    "max_ordered_levels": [_int(1), _NONE],
    "bagging": [_one_of("uniform", "stratified", "balanced")],
}
_OF_FORESTS_ONLY = {"n_estimators", "bootstrap", "oob_score", "n_jobs", "verbose", "warm_start"}
_OF_FORESTS_ONLY |= {"max_samples", "max_ordered_levels", "bagging"}
TREE_CONSTRAINTS = {
    **{name: own for name, own in FOREST_CONSTRAINTS.items() if name not in _OF_FORESTS_ONLY},
    "splitter": [("'best', as ginigrove draws no thresholds at random", _one_of("best")[1])],
    "class_weight": [_one_of("balanced"), _instance("a dict or a list", dict, list), _NONE],
}
THRESHOLD_CONSTRAINTS = {
    "estimator": [_has("fit", "predict_proba"), _has("fit", "decision_function")],
    "goal": [_instance("a str", str)],
    "positive": [_instance("a number, a str", Real, str), _BOOL, _NONE],
    "confidence": [_float("[0.5, 1)", lambda value: 0.5 <= value < 1), _NONE],
    "cv": [_int(2), _has("split", "get_n_splits"), _has("__iter__"), _NONE],
}
