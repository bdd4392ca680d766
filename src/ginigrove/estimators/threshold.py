"""A wrapper that makes any classifier decide at the threshold that suits a goal."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, assert_all_finite, column_or_1d, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ginigrove.estimators.held_out import FitInput, Scores, class_scores, fit_and_score, fit_clone
from ginigrove.estimators.parameters import THRESHOLD_CONSTRAINTS, check_parameters
from ginigrove.estimators.targets import check_weights
from ginigrove.evaluation.costs import cost_matrix, decide_classes
from ginigrove.evaluation.goals import DEFAULT_GOAL, Goal, check_two_class_goal, parse_goal
from ginigrove.evaluation.groups import Groups
from ginigrove.evaluation.rule import BALANCED
from ginigrove.evaluation.thresholds import Objective, choose_cut
from ginigrove.metrics.labels import choose_positive, encode
from ginigrove.metrics.sweep import sweep_scores


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


def _class_costs(goal: Goal, rows: FitInput) -> NDArray[np.float64] | None:
    if goal.text != BALANCED:
        return cost_matrix(goal, rows.truth.labels)
    totals = np.bincount(rows.truth.codes, rows.weights)
    return (1 - np.eye(len(totals))) / np.where(totals > 0, totals, np.inf)[:, None]


class ThresholdClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier that predicts the positive class when its score reaches a tuned threshold.

    The threshold is chosen on scores of rows that the model did not learn from. A bagged estimator,
    ours or scikit-learn's, gives them from its one fit. Any other is cross-validated, and so is one
    whose bags leave out too few rows of some class.

    Parameters
    ----------
    estimator : a classifier with `predict_proba` or `decision_function`
    goal : str
        Such as "f1", "f2", "mcc", "recall>=0.9", "cost:fp=1,fn=20" or "top:5%". Goals that no
        threshold can follow, "top:200" and costs from a column, are refused.
    positive : label or None
        By default 1, True or "yes" in such a pair, and else the rarer of two classes. Beyond two
        classes, rows below the threshold get the best of the other classes. With none named there
        is no threshold: rows get the most probable class, or the cheapest under a goal such as
        "cost:TRUE/PREDICTED=5" or "balanced-accuracy".
    confidence : float or None
        How surely a floor such as "recall>=0.9" must hold on new rows. None takes it at face value.
    cv : int, splitter, iterable of splits or None
        Cross-validate, even where out-of-bag scores exist. A count gives stratified folds that keep
        groups whole, shuffled with a fixed seed; five are used where None needs folds.

    Attributes
    ----------
    estimator_ : a copy of `estimator`, fitted on all rows
    positive_ : the positive class, or None
    threshold_ : float, or None if there is no positive class
        A row is positive when its score is at least this. The score is the probability of the
        positive class, or else the decision function, signed to point to that class.
    source_ : "oob" or "cv", the scores that chose the threshold, or None
    classes_, n_features_in_, feature_names_in_ : those of `estimator_`

    Examples
    --------
    >>> from ginigrove import RandomForestClassifier, ThresholdClassifier
    >>> X, y = [[size] for size in range(100)], [size >= 90 for size in range(100)]
    >>> screening = ThresholdClassifier(RandomForestClassifier(random_state=0), goal="f2").fit(X, y)
    >>> screening.source_, screening.predict([[20], [95]]).tolist()
    ('oob', [False, True])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        goal: str = DEFAULT_GOAL,
        positive: Any = None,
        confidence: float | None = 0.95,
        cv: Any = None,
    ) -> None:
        self.estimator = estimator
        self.goal = goal
        self.positive = positive
        self.confidence = confidence
        self.cv = cv

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the estimator and choose the threshold. A group never helps to score its own rows."""
        check_parameters(self, THRESHOLD_CONSTRAINTS)
        self.__dict__.pop("estimator_", None)
        goal, rows = parse_goal(self.goal), self._check_rows(X, y, sample_weight, groups)
        if not goal.has_threshold:
            raise ValueError(
                f"The goal {goal} decides by each row's costs or by its rank in a table, which no "
                "threshold can do. Use ginigrove.train, or a goal like cost:fp=1,fn=20 or top:5%."
            )
        self.positive_ = choose_positive(rows.truth.labels, rows.truth.counts(), self.positive)
        self.threshold_: float | None = None
        self.source_: str | None = None
        if self.positive_ is None:
            self._costs = _class_costs(goal, rows)
            if self._costs is not None and not hasattr(self.estimator, "predict_proba"):
                raise ValueError(f"The goal {goal} needs an estimator with predict_proba.")
            fitted = fit_clone(self.estimator, rows)
        else:
            check_two_class_goal(goal)
            fitted, scores, self.source_ = fit_and_score(self.estimator, rows, self.cv)
            self.threshold_ = self._choose_threshold(goal, rows, scores)
        self.estimator_ = fitted
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the positive class where its score reaches `threshold_`, or else another."""
        check_is_fitted(self)
        scores = class_scores(self.estimator_, X)
        if self.threshold_ is None:
            return self.classes_[decide_classes(scores, self._costs)]
        is_positive = self.classes_ == self.positive_
        is_flagged = scores[:, is_positive] >= self.threshold_
        return self.classes_[decide_classes(np.where(is_positive == is_flagged, scores, -np.inf))]

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray[Any]:
        """The estimator's own probabilities, which the threshold does not change."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(_estimator_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return self.estimator_.predict_log_proba(X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> NDArray[Any]:
        """The estimator's own decision function, which the threshold does not shift."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    @property
    def classes_(self) -> NDArray[Any]:
        return np.asarray(self.estimator_.classes_)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        return self.estimator_.feature_names_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags, wrapped = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = wrapped.input_tags
        if wrapped.classifier_tags is not None:
            tags.classifier_tags.multi_class = wrapped.classifier_tags.multi_class
        return tags

    def _check_rows(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> FitInput:
        if y is None:
            raise ValueError(
                "ThresholdClassifier requires y to be passed, but the target y is None"
            )
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        X, y, groups = indexable(X, y, groups)
        truth, weights = encode(y, "y"), check_weights(sample_weight, len(y))
        if weights is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            warnings.warn(
                f"{type(self.estimator).__name__}.fit has no sample_weight argument, so the "
                "weights bear on the threshold alone.",
                stacklevel=3,
            )
        if np.count_nonzero(np.bincount(truth.codes, weights)) < 2:
            raise ValueError("y holds only one class. A threshold needs rows of two, with weight.")
        codes = None if groups is None else encode(groups, "groups").codes.astype(np.intp)
        return FitInput(X, y, truth, weights, codes)

    def _choose_threshold(self, goal: Goal, rows: FitInput, scores: Scores) -> float:
        column = scores[:, rows.truth.labels.index(self.positive_)]
        scored = ~np.isnan(column)
        is_positive, column = rows.truth.rows_of(self.positive_)[scored], column[scored]
        weights, groups = (None if v is None else v[scored] for v in (rows.weights, rows.groups))
        sweep = sweep_scores(is_positive, column, weights)
        objective = Objective(goal, self.confidence)
        found = choose_cut(sweep, objective, is_positive, column, Groups(groups), weights)
        for notice in found.warnings:
            warnings.warn(notice.message, stacklevel=3)
        return sweep.threshold_at(found.cut)
