"""Scores for training rows from models that did not learn from them: out of bag, or by folds."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ginigrove.forest.fit.fitter import poorly_scored_classes
from ginigrove.metrics.labels import EncodedLabels

Scores = NDArray[np.float64]  # Rows by classes, with NaN for a row that has no score.
Split = tuple[NDArray[np.intp], NDArray[np.intp]]  # The rows to learn from, and the rows to score.

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class FitInput:
    """Training data. `y` keeps the caller's labels, which the estimator's arguments may name."""

    X: Any
    y: NDArray[Any]
    truth: EncodedLabels
    weights: NDArray[np.float64] | None = None
    groups: NDArray[Any] | None = None


def class_scores(estimator: Any, X: Any) -> Scores:
    """Score each class: by probability if the estimator has it, or else by decision function."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), np.float64)
    margins = np.asarray(estimator.decision_function(X), np.float64)
    if margins.ndim == 1:
        return np.column_stack([-margins, margins])
    if getattr(estimator, "decision_function_shape", None) == "ovo":
        raise ValueError("There must be one score for each class: decision_function_shape='ovr'.")
    return margins


def fit_clone(estimator: Any, rows: FitInput, chosen: NDArray[np.intp] | None = None) -> Any:
    """Fit a copy on all rows or the chosen ones, with the weights and groups that it accepts."""
    extras = {
        name: values if chosen is None else values[chosen]
        for name, values in (("sample_weight", rows.weights), ("groups", rows.groups))
        if values is not None and has_fit_parameter(estimator, name)
    }
    if not getattr(estimator, "bootstrap", True):
        extras.pop("groups", None)  # There are no bags in which to keep a group together.
    X, y = rows.X, rows.y
    if chosen is not None:
        X, y = _take_rows(estimator, X, chosen, chosen), y[chosen]
    fitted = clone(estimator)
    fitted.fit(X, y, **extras)
    return fitted


def _take_rows(estimator: Any, X: Any, chosen: NDArray[np.intp], learned: NDArray[np.intp]) -> Any:
    """The `chosen` rows of `X`. A precomputed kernel keeps the columns of the `learned` rows."""
    if get_tags(estimator).input_tags.pairwise:
        return (X if issparse(X) else np.asarray(X))[np.ix_(chosen, learned)]
    if isinstance(X, list | tuple):
        return [X[row] for row in chosen]
    is_pandas_or_arrow = hasattr(X, "take") and not isinstance(X, np.ndarray)
    return X.take(chosen) if is_pandas_or_arrow else X[chosen]


def fit_and_score(estimator: Any, rows: FitInput, cv: Any) -> tuple[Any, Scores, str]:
    """Return a copy fitted on all rows, the held-out scores, and their source: "oob" or "cv"."""
    # A pipeline has no OOB scores, even if it ends in a forest: its earlier steps saw every row.
    arguments = estimator.get_params(deep=False)
    keeps_groups = rows.groups is None or has_fit_parameter(estimator, "groups")
    is_bagged = "oob_score" in arguments and arguments.get("bootstrap")
    if cv is not None or not is_bagged or not keeps_groups:
        return fit_clone(estimator, rows), _cross_validate(estimator, rows, cv), "cv"
    with warnings.catch_warnings(), np.errstate(invalid="ignore"):
        warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
        fitted = fit_clone(clone(estimator).set_params(oob_score=estimator.oob_score or True), rows)
    scores = np.array(fitted.oob_decision_function_, np.float64)
    is_scored = scores.sum(axis=1) > 0  # scikit-learn's forests leave zeros, where ours leave NaN.
    if not len(poorly_scored_classes(rows.truth.codes, is_scored, rows.weights)):
        return fitted, np.where(is_scored[:, None], scores, np.nan), "oob"
    warnings.warn(
        "Too many rows of some class were in every bag, as happens with few trees or with "
        "weights that favour a rare class. The threshold is cross-validated instead.",
        stacklevel=3,
    )
    return fitted, _cross_validate(estimator, rows, cv), "cv"


def _plan_folds(cv: Any, rows: FitInput) -> list[Split]:
    """List the folds. A count, or None for five, gives stratified folds that keep groups whole."""
    if cv is None or isinstance(cv, int | np.integer):
        units = rows.truth.counts().max() if rows.groups is None else len(np.unique(rows.groups))
        count = max(2, min(DEFAULT_FOLDS, units)) if cv is None else cv
        splitter = StratifiedKFold if rows.groups is None else StratifiedGroupKFold
        cv = splitter(count, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        # Scores are pooled over the folds, so a fold need not hold every class.
        warnings.filterwarnings("ignore", "The least populated class")
        folds = list(check_cv(cv).split(rows.X, rows.truth.codes, rows.groups))
    numbers = np.arange(len(rows.y))  # A caller's own folds may be masks or lists.
    return [(numbers[learned], numbers[scored]) for learned, scored in folds]


def _cross_validate(estimator: Any, rows: FitInput, cv: Any) -> Scores:
    """Score each row by the folds that hold it out. If several do, it gets their mean."""
    labels = rows.truth.labels
    sums, times = np.zeros((len(rows.y), len(labels))), np.zeros((len(rows.y), 1))
    for learned, scored in _plan_folds(cv, rows):
        if len(present := np.unique(rows.truth.codes[learned])) < 2:
            raise ValueError(
                f"A fold has only the class {labels[present[0]]!r} to learn from. Each class needs "
                "at least two rows, in different groups if there are groups."
            )
        fitted = fit_clone(estimator, rows, learned)
        known = class_scores(fitted, _take_rows(estimator, rows.X, scored, learned))
        scores = np.full((len(scored), len(labels)), min(known.min(), 0.0))
        scores[:, [labels.index(label) for label in fitted.classes_]] = known
        sums[scored] += scores
        times[scored] += 1
    return sums / np.where(times > 0, times, np.nan)
