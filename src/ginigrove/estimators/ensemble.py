"""The forest as a collection of trees: their leaves, paths, bags and scikit-learn forms."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn.ensemble
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import MetaEstimatorMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from ginigrove.estimators.base import TreeEstimator, sklearn_trees
from ginigrove.estimators.tree import tree_of
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.trees import join_trees


class TreeEnsemble(MetaEstimatorMixin, TreeEstimator):
    estimator = DecisionTreeClassifier()
    estimator_params = sklearn.ensemble.RandomForestClassifier().estimator_params

    n_jobs: int | None

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the leaf that each row ends in, as rows by trees, numbered as in `estimators_`."""
        return self._leaf_numbers(X)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """A sparse matrix of the nodes that each row passes, and where each tree's nodes begin."""
        return self._node_paths(X), self._forest.trees.first_node.astype(np.intp)

    def to_sklearn(self) -> sklearn.ensemble.RandomForestClassifier:
        """The same forest as scikit-learn's own class, for tools that accept no other."""
        check_is_fitted(self)
        return sklearn_trees().to_sklearn(self._forest, self)

    @property
    def estimators_(self) -> list[DecisionTreeClassifier]:
        """The trees, built when first asked for: scikit-learn's own where those can hold them."""
        if "_converted" not in vars(self):
            check_is_fitted(self)
            if sklearn_trees().why_unconvertible(self._forest):
                self._converted = [tree_of(self, index) for index in range(len(self))]
            else:
                self._converted = sklearn_trees().build_trees(self._forest, self)
        return self._converted

    @estimators_.setter
    def estimators_(self, estimators: list[DecisionTreeClassifier]) -> None:
        """Replace the forest's trees, which is how forests are merged or cut down."""
        check_is_fitted(self)
        own = [getattr(estimator, "_forest", None) for estimator in estimators]
        if own and all(part and part.encoding is self._forest.encoding for part in own):
            trees = join_trees([estimator._forest.trees for estimator in estimators])
        else:
            trees = sklearn_trees().adopt_trees(self._forest, self, estimators)
        predictor = TreePredictor(trees, int(np.sum(self.n_classes_)))
        self._forest = Forest(predictor, self._forest.encoding, self._forest.parameters)
        self._converted = list(estimators)

    @property
    def estimator_(self) -> DecisionTreeClassifier:
        check_is_fitted(self)
        return self.estimator

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The rows that each tree drew, ascending and with repeats."""
        check_is_fitted(self)
        if not self._forest.knows_bags:
            raise AttributeError("The bags of trees that were loaded or assigned are not known.")
        return [
            np.repeat(np.arange(sampling.n_rows, dtype=np.int32), sampling.draws(seed))
            if sampling.bagging
            else np.arange(sampling.n_rows, dtype=np.int32)
            for sampling, seed in zip(self._forest.samplings, self._forest.seeds, strict=True)
        ]

    def __len__(self) -> int:
        check_is_fitted(self)
        return self._forest.trees.n_trees

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[DecisionTreeClassifier]:
        return iter(self.estimators_)

    def _threads(self) -> int:
        return effective_n_jobs(self.n_jobs)
