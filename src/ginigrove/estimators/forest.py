"""The scikit-learn face of the forest."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.ensemble
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ginigrove.estimators.columns import has_columns
from ginigrove.estimators.encoding import Encoding, marked_categories, read_input, table_shape
from ginigrove.estimators.ensemble import TreeEnsemble
from ginigrove.estimators.out_of_bag import check_scorable, score_out_of_bag
from ginigrove.estimators.parameters import CONSTRAINTS, resolve_extras, resolve_settings
from ginigrove.estimators.sampling import in_bag_bits, plan_training
from ginigrove.estimators.targets import Classes, Target, read_target
from ginigrove.forest.grow.grower import grow_forest
from ginigrove.forest.importance import impurity_importance
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.trees import join_trees
from ginigrove.runtime.progress import listening

_FEW_ROWS = 32  # asking joblib for the number of threads takes as long as predicting these
_FITTED = ("_router", "_converted", "oob_score_", "oob_decision_function_")


class RandomForestClassifier(ClassifierMixin, MultiOutputMixin, TreeEnsemble):
    """A random forest with exact Gini splits, taking scikit-learn's arguments.

    `X` is an array, a sparse matrix or a pandas or Polars frame. It may hold missing values and
    text columns, which are split as categories. The arguments mean what they do in
    :class:`sklearn.ensemble.RandomForestClassifier`, with these additions.

    Parameters
    ----------
    categorical_features : mask, indices, names, "from_dtype" or None
        Numeric columns to split as categories. Text columns always are.
    max_ordered_levels : int or None
        Each tree orders a category's levels by their classes. That can overfit when levels are many
        and differ little, so a category with more levels than this keeps them in sorted order.
    bagging : {"uniform", "stratified", "balanced"}
        "stratified" draws each class's own number of rows, so that every tree sees every class.
        "balanced" draws the size of the rarest class from each. Both leave rare rows out of bag,
        which `class_weight="balanced"` does not.

    Attributes
    ----------
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_, feature_importances_
        As in scikit-learn.
    estimators_ : the trees as scikit-learn's own, built when first asked for
    estimators_samples_ : the rows that each tree drew, ascending and with repeats
    is_categorical_ : mask of the columns split as categories, or None if there are none
    oob_decision_function_ : out-of-bag probabilities; NaN for a row that was in every bag
    oob_score_ : accuracy, or the `oob_score` function, on the rows that have such probabilities
    """

    _parameter_constraints = CONSTRAINTS
    # Groups meant for a splitter must pass by, as they do scikit-learn's forest.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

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
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[..., float] = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Any = None,
        max_ordered_levels: int | None = None,
        bagging: str = "uniform",
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.max_ordered_levels = max_ordered_levels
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
        n_kept = self._count_kept_trees()
        if n_kept == self.n_estimators and (not self.oob_score or hasattr(self, "oob_score_")):
            return self
        if n_kept:
            matrix, target = self._encode(X), read_target(y).within(self._classes())
        else:
            # A fit that fails or is interrupted must not leave old trees beside new columns.
            for name in _FITTED:
                self.__dict__.pop(name, None)
            matrix, target = self._learn_columns(X, y), self._learn_classes(y)
        check_consistent_length(matrix.cells, target.codes, groups)
        if self.oob_score:
            check_scorable(target)
        if n_kept < self.n_estimators:
            self._add_trees(n_kept, matrix, target, sample_weight, groups)
        if self.oob_score:
            self._score_out_of_bag(matrix, target)
        return self

    def predict_proba(self, X: Any) -> Any:
        """The mean over the trees of each leaf's class shares, in the order of `classes_`.

        With several outputs, a list with an array for each.
        """
        matrix = self._encode(X)
        threads = self._threads() if matrix.n_rows > _FEW_ROWS else 1
        shares = self._router.probabilities(matrix, threads)
        if self.n_outputs_ == 1:
            return shares
        return [part.copy() for part in np.split(shares, np.cumsum(self.n_classes_)[:-1], axis=1)]

    def predict_log_proba(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(own) for own in shares]

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class, and the first of them on a tie."""
        shares = self.predict_proba(X)
        if self.n_outputs_ == 1:
            return self.classes_[shares.argmax(axis=1)]
        outputs = zip(self.classes_, shares, strict=True)
        return np.column_stack([classes[own.argmax(axis=1)] for classes, own in outputs])

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the decrease in impurity. It favours columns with many values."""
        check_is_fitted(self)
        is_entropy = self.criterion != "gini"
        return impurity_importance(self._trees, self.n_features_in_, is_entropy, self._threads())

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        check_is_fitted(self)
        return self._encoding.level_counts > 0 if self._encoding.levels else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_router")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags

    def _classes(self) -> Classes:
        return [self.classes_] if self.n_outputs_ == 1 else self.classes_

    def _count_kept_trees(self) -> int:
        n_kept = len(self) if self.warm_start and self.__sklearn_is_fitted__() else 0
        if self.n_estimators < n_kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={n_kept} when warm_start==True"
            )
        if self.warm_start and isinstance(self.class_weight, str):
            message = f"class_weight={self.class_weight!r} is worked out anew for each warm_start."
            warnings.warn(f"{message} If the data differ, give a dict.", stacklevel=3)
        if self.n_estimators == n_kept:
            message = "Warm-start fitting without increasing n_estimators does not fit new trees."
            warnings.warn(message, stacklevel=3)
        return n_kept

    def _learn_columns(self, X: Any, y: Any) -> Matrix:
        table = read_input(X, self)
        validate_data(self, X, y, skip_check_array=True)
        names = getattr(self, "feature_names_in_", None)
        is_category = marked_categories(self.categorical_features, table, names)
        self._encoding = Encoding.learn(table, is_category)
        return self._encoding.encode(table, names)

    def _learn_classes(self, y: Any) -> Target:
        target = read_target(y)
        self.n_outputs_, counts = len(target.classes), list(map(len, target.classes))
        self.classes_: Any = target.classes[0] if self.n_outputs_ == 1 else target.classes
        self.n_classes_ = counts[0] if self.n_outputs_ == 1 else counts
        return target

    def _add_trees(
        self, n_kept: int, matrix: Matrix, target: Target, sample_weight: Any, groups: Any
    ) -> None:
        settings = resolve_settings(self, matrix.n_rows, matrix.n_columns)
        extras, threads = resolve_extras(self, matrix, target), self._threads()
        data, sampling = plan_training(self, matrix, target, sample_weight, groups, threads)
        # Kept trees' seeds are drawn and skipped, so growing in steps equals growing at once.
        seeds = self._draw_seeds(self.n_estimators)[n_kept:]
        with self._verbosity():
            trees = grow_forest(data, settings, seeds, threads, extras)
        samplings = [sampling] * len(seeds)
        if n_kept:
            trees = join_trees([self._trees, trees])
            seeds, samplings = self._seeds + seeds, self._samplings + samplings
        for name in _FITTED:
            self.__dict__.pop(name, None)
        self._trees = trees
        self._seeds = seeds
        self._samplings = samplings

    def _draw_seeds(self, n_trees: int) -> list[int]:
        random = check_random_state(self.random_state)
        return random.randint(np.iinfo(np.int32).max, size=n_trees).tolist()

    def _encode(self, X: Any) -> Matrix:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        table = read_input(X, self)
        names = getattr(self, "feature_names_in_", None)
        # scikit-learn's check takes longer than a row's prediction, so skip it where it must pass.
        if names is None:
            is_alike = table is X and table_shape(table)[1] == self._encoding.n_columns
        else:
            is_alike = has_columns(X, names.tolist())
        if not is_alike:
            validate_data(self, X, reset=False, skip_check_array=True)
        return self._encoding.encode(table, names)

    def _verbosity(self) -> AbstractContextManager[None]:
        def print_line(_: str, done: int, total: int) -> None:
            if self.verbose > 1 or done == total:
                print(f"building tree {done} of {total}")

        return listening(print_line) if self.verbose else nullcontext()

    def _score_out_of_bag(self, matrix: Matrix, target: Target) -> None:
        if not self._knows_bags():
            raise ValueError("oob_score needs bags, which loaded or assigned trees do not have.")
        threads = self._threads()
        in_bag = in_bag_bits(self._samplings, self._seeds, matrix.n_rows, threads)
        shares = self._router.probabilities(matrix, threads, in_bag)
        self.oob_decision_function_, self.oob_score_ = score_out_of_bag(
            shares, target, self.oob_score
        )


# shap and treelite accept only instances of scikit-learn's forest.
sklearn.ensemble.RandomForestClassifier.register(RandomForestClassifier)
