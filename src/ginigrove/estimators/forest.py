"""The scikit-learn face of the forest."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ginigrove.estimators.encoding import Encoding, marked_categories, read_input, table_shape
from ginigrove.estimators.parameters import CONSTRAINTS, resolve_settings
from ginigrove.estimators.sampling import apply_class_weight, plan_sampling
from ginigrove.forest.importance import gini_importance
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.prediction import predict_probabilities
from ginigrove.forest.ranking import rank_columns
from ginigrove.forest.training import TrainingSet, grow_forest
from ginigrove.runtime.progress import listening


class RandomForestClassifier(ClassifierMixin, BaseEstimator):
    """A random forest with exact Gini splits, taking scikit-learn's arguments.

    `X` is an array or a pandas or Polars frame. It may hold missing values and text columns, which
    are split as categories. The arguments mean what they do in
    :class:`sklearn.ensemble.RandomForestClassifier`, with these additions.

    Parameters
    ----------
    categorical_features : mask, indices, names, "from_dtype" or None
        Numeric columns to split as categories. Text columns always are.
    bagging : {"uniform", "stratified", "balanced"}
        "stratified" draws each class's own number of rows, so that every tree sees every class.
        "balanced" draws the size of the rarest class from each. Both leave rare rows out of bag,
        which `class_weight="balanced"` does not.

    Attributes
    ----------
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_, feature_importances_
        As in scikit-learn.
    is_categorical_ : mask of the columns split as categories, or None if there are none
    oob_decision_function_ : out-of-bag probabilities; NaN for a row that was in every bag
    oob_score_ : accuracy, or the `oob_score` function, on the rows that have such probabilities
    """

    _parameter_constraints = CONSTRAINTS

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = "sqrt",
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        class_weight: Any = None,
        max_samples: float | None = None,
        categorical_features: Any = None,
        bagging: str = "uniform",
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.class_weight = class_weight
        self.max_samples = max_samples
        self.categorical_features = categorical_features
        self.bagging = bagging

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the trees. Rows that share a value of `groups` enter or miss each bag together."""
        self._validate_params()
        # A fit that fails or is interrupted must not leave old trees beside new columns.
        for name in ("_trees", "oob_score_", "oob_decision_function_"):
            vars(self).pop(name, None)
        matrix = self._learn_columns(X, y)
        labels = self._learn_classes(y)
        check_consistent_length(matrix.cells, labels, groups)
        weights = None
        if sample_weight is not None:
            weights = _check_sample_weight(
                sample_weight, labels, dtype=np.float64, ensure_non_negative=True
            )
        balance_each_bag = self.class_weight == "balanced_subsample" and self.bootstrap
        if not balance_each_bag:
            weights = apply_class_weight(self.class_weight, self.classes_, labels, weights)
        groups = None if groups is None else column_or_1d(groups)
        self._sampling = sampling = plan_sampling(self, labels, weights, groups)

        threads = effective_n_jobs(self.n_jobs)
        data = TrainingSet(
            rank_columns(matrix, sampling.rows, threads), matrix.levels, labels[sampling.rows],
            self.n_classes_, sampling.bagging, sampling.weights, bool(balance_each_bag),
        )  # fmt: skip
        random = check_random_state(self.random_state)
        self._seeds = random.randint(np.iinfo(np.int32).max, size=self.n_estimators).tolist()
        settings = resolve_settings(self, matrix.n_rows, matrix.n_columns)
        with self._verbosity():
            self._trees = grow_forest(data, settings, self._seeds, threads)
        if self.oob_score:
            self._score_out_of_bag(matrix, labels, threads)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The mean over the trees of each leaf's class shares, in the order of `classes_`."""
        matrix = self._encode(X)
        threads = effective_n_jobs(self.n_jobs) if matrix.n_rows > 1 else 1
        return predict_probabilities(self._trees, matrix, self.n_classes_, threads)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class, and the first of them on a tie."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the decrease in Gini. It favours columns with many values."""
        check_is_fitted(self)
        threads = effective_n_jobs(self.n_jobs)
        return gini_importance(self._trees, self._encoding.n_columns, self.n_classes_, threads)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        check_is_fitted(self)
        return self._encoding.level_counts() > 0 if self._encoding.levels else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_trees")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _learn_columns(self, X: Any, y: Any) -> Matrix:
        table = read_input(X, self)
        validate_data(self, X, y, skip_check_array=True)
        names = getattr(self, "feature_names_in_", None)
        is_category = marked_categories(self.categorical_features, table, names)
        self._encoding = Encoding.learn(table, is_category)
        return self._encoding.encode(table, names)

    def _learn_classes(self, y: Any) -> NDArray[np.int32]:
        y = column_or_1d(y, warn=True, input_name="y")
        if y.dtype.kind == "O" and not all(isinstance(label, str) for label in set(y.tolist())):
            raise ValueError("Unknown label type: y mixes types of label, or has missing ones.")
        if y.dtype.kind != "O":
            check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.n_classes_, self.n_outputs_ = len(self.classes_), 1
        return labels.astype(np.int32)

    def _encode(self, X: Any) -> Matrix:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        table = read_input(X, self)
        names = getattr(self, "feature_names_in_", None)
        # scikit-learn's check takes longer than a row's prediction, so skip it where it must pass.
        if table is not X or names is not None or table_shape(table)[1] != self._encoding.n_columns:
            validate_data(self, X, reset=False, skip_check_array=True)
        return self._encoding.encode(table, names)

    def _verbosity(self) -> AbstractContextManager[None]:
        def print_line(_: str, done: int, total: int) -> None:
            if self.verbose > 1 or done == total:
                print(f"building tree {done} of {total}")

        return listening(print_line) if self.verbose else nullcontext()

    def _score_out_of_bag(self, matrix: Matrix, labels: NDArray[np.int32], threads: int) -> None:
        in_bag = self._sampling.in_bag_bits(self._seeds, threads)
        scores = predict_probabilities(self._trees, matrix, self.n_classes_, threads, in_bag)
        scored = ~np.isnan(scores[:, 0])
        if not scored.all():
            lost = self.classes_[np.bincount(labels[scored], minlength=self.n_classes_) == 0]
            warnings.warn(
                f"Some inputs do not have OOB scores: {np.count_nonzero(~scored):,} row(s) were in "
                "every bag, and are left out of oob_score_. "
                + (
                    f"That is every row of the class(es) {lost.tolist()}, so cross-validate instead."
                    if len(lost)
                    else "More trees would help."
                ),
                stacklevel=3,
            )
        self.oob_decision_function_ = scores
        true, predicted = labels[scored], scores[scored].argmax(axis=1)
        if not scored.any():
            self.oob_score_ = float("nan")
        elif callable(self.oob_score):
            self.oob_score_ = self.oob_score(true, predicted)
        else:
            self.oob_score_ = float(np.mean(true == predicted))
