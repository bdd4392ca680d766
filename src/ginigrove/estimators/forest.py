"""The forest as a scikit-learn classifier."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.ensemble
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d

from ginigrove.estimators.ensemble import TreeEnsemble
from ginigrove.estimators.parameters import FOREST_CONSTRAINTS, check_parameters
from ginigrove.estimators.targets import (
    check_scorable,
    check_weights,
    read_target,
    score_out_of_bag,
)
from ginigrove.forest.encoding import Encoding
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.fitter import ForestFitter, tree_seeds
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.sampling import small_bags_message
from ginigrove.forest.fit.targets import Target
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.trees import join_trees
from ginigrove.runtime.progress import listening


class RandomForestClassifier(TreeEnsemble):
    """A random forest with exact Gini splits: a faster drop-in for scikit-learn's.

    `X` is an array, a sparse matrix or a pandas or Polars frame. It may hold missing values and
    text columns, which are split as categories.

    Parameters
    ----------
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
min_weight_fraction_leaf, max_features, max_leaf_nodes, min_impurity_decrease, bootstrap, \
oob_score, n_jobs, random_state, verbose, warm_start, class_weight, ccp_alpha, max_samples, \
monotonic_cst
        As in :class:`sklearn.ensemble.RandomForestClassifier`, with the same defaults.
    categorical_features : mask, indices, names or "from_dtype", default=None
        Numeric columns to split as categories. Text columns always are.
    max_ordered_levels : int, default=None
        Each tree orders a category's levels by their classes. That can overfit when levels are many
        and differ little, so a category with more levels than this keeps them in sorted order.
    bagging : {"uniform", "stratified", "balanced"}, default="uniform"
        "stratified" draws each class's own number of rows, so that every tree sees every class.
        "balanced" draws the size of the rarest class from each. Both leave rare rows out of bag,
        which `class_weight="balanced"` does not.

    Attributes
    ----------
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_
        As in scikit-learn.
    expected_value_ : ndarray of shape (n_classes,)
        What a row's `shap_values` add to, to give its probabilities.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Out-of-bag probabilities, under `oob_score`. NaN for a row that was in every bag.
    oob_score_ : float
        Accuracy, or the `oob_score` function, on the rows that have such probabilities.

    Examples
    --------
    >>> from ginigrove import RandomForestClassifier
    >>> X, y = [[0, "a"], [1, "a"], [8, "b"], [9, "b"]], ["no", "no", "yes", "yes"]
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([[7, "b"]]).tolist()
    ['yes']
    """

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
        """Grow the trees.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array of shape (n_samples,), default=None
            With `bootstrap`, each row's relative chance of being drawn, and else its weight.
        groups : array of shape (n_samples,), default=None
            Rows that share a value enter or miss each bag together.
        """
        check_parameters(self, FOREST_CONSTRAINTS)
        n_kept = self._count_kept_trees()
        if n_kept == self.n_estimators and (not self.oob_score or hasattr(self, "oob_score_")):
            return self
        if n_kept:
            encoding, matrix = self._forest.encoding, self._encode(X)
            target = read_target(y).within(
                [self.classes_] if self.n_outputs_ == 1 else self.classes_
            )
        else:
            encoding, matrix, target = self._start_fit(X, y)
        check_consistent_length(matrix.cells, target.codes, groups)
        bags = []
        if self.oob_score:
            check_scorable(target)
            bags += [self._forest.redraw_bags(matrix.n_rows)] if n_kept else []
        if n_kept < self.n_estimators:
            bags.append(self._add_trees(n_kept, encoding, matrix, target, sample_weight, groups))
        if self.oob_score:
            in_bag = np.concatenate(bags)
            shares = self._forest.predictor.probabilities(matrix, self._threads(), in_bag)
            scored = score_out_of_bag(shares, target, self.oob_score)
            self.oob_decision_function_, self.oob_score_ = scored
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_router" in state:  # The first release pickled the parts of the forest apart.
            old = self.__dict__
            names = old["feature_names_in_"].tolist() if "feature_names_in_" in old else None
            predictor, encoding = old.pop("_router"), replace(old.pop("_encoding"), names=names)
            seeds, samplings = old.pop("_seeds"), old.pop("_samplings")
            self._forest = Forest(predictor, encoding, self._parameters(), seeds, samplings)

    def _parameters(self) -> ForestParameters:
        return ForestParameters(**{name: getattr(self, name) for name in FOREST_CONSTRAINTS})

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

    def _add_trees(
        self,
        n_kept: int,
        encoding: Encoding,
        matrix: Matrix,
        target: Target,
        weights: Any,
        groups: Any,
    ) -> NDArray[np.uint8]:
        """Grow the trees that follow the first `n_kept`, and return their bags."""
        parameters = self._parameters()
        groups = None if groups is None else column_or_1d(groups)
        weights = check_weights(weights, matrix.n_rows)
        fitter = ForestFitter(parameters, matrix, target, weights, groups, self._threads())
        if message := small_bags_message(self.bagging, target.codes[:, 0]):
            warnings.warn(message, stacklevel=3)
        seeds = tree_seeds(check_random_state(self.random_state), self.n_estimators)[n_kept:]
        with self._verbosity():
            trees, in_bag = fitter.grow(parameters, seeds)
        samplings = [fitter.sampling] * len(seeds)
        if n_kept:
            kept = self._forest
            trees = join_trees([kept.trees, trees])
            seeds, samplings = [*kept.seeds, *seeds], [*kept.samplings, *samplings]
        self._forget_fit()
        predictor = TreePredictor(trees, int(np.sum(self.n_classes_)))
        self._forest = Forest(predictor, encoding, parameters, seeds, samplings)
        return in_bag

    def _verbosity(self) -> AbstractContextManager[None]:
        def print_line(_: str, done: int, total: int) -> None:
            if self.verbose > 1 or done == total:
                print(f"building tree {done} of {total}")

        return listening(print_line) if self.verbose else nullcontext()


def as_estimator(forest: Forest, classes: Sequence[Any]) -> RandomForestClassifier:
    """Wrap a forest that has one output and named columns in the fitted scikit-learn class."""
    estimator, encoding = RandomForestClassifier(**vars(forest.parameters)), forest.encoding
    estimator._forest = forest
    estimator.classes_ = np.array(classes, object if isinstance(classes[0], str) else None)
    estimator.n_classes_, estimator.n_outputs_ = len(classes), 1
    estimator.n_features_in_ = encoding.n_columns
    estimator.feature_names_in_ = np.array(encoding.names, object)
    if forest.out_of_bag is not None:
        estimator.oob_decision_function_, estimator.oob_score_ = forest.out_of_bag
    return estimator


# shap and treelite accept only instances of scikit-learn's forest.
sklearn.ensemble.RandomForestClassifier.register(RandomForestClassifier)
