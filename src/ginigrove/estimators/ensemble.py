"""The forest as a collection of trees: their leaves, paths, bags and scikit-learn forms."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn.ensemble
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from ginigrove.estimators.sampling import Sampling
from ginigrove.export import sklearn_trees
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.trees import Trees


class TreeEnsemble(MetaEstimatorMixin, BaseEstimator, ABC):
    estimator = DecisionTreeClassifier()
    estimator_params = sklearn.ensemble.RandomForestClassifier().estimator_params

    n_jobs: int | None
    n_classes_: Any
    # One of each for every tree, unless some trees were loaded or assigned.
    _seeds: list[int]
    _samplings: list[Sampling]

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Rows by trees: the leaf that each row ends in, numbered as in `estimators_`."""
        leaves = self._find_leaves(X).T + self._trees.first_node[:-1]
        return sklearn_trees.preorder_numbers(self._trees)[leaves]

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """A sparse matrix of the nodes that each row passes, and where each tree's nodes begin."""
        leaves = self._find_leaves(X)
        return sklearn_trees.decision_paths(self._trees, leaves)

    def to_sklearn(self) -> sklearn.ensemble.RandomForestClassifier:
        """The same forest as scikit-learn's own class, for tools that accept no other."""
        return sklearn_trees.to_sklearn(self)

    @property
    def estimators_(self) -> list[DecisionTreeClassifier]:
        if "_converted" not in vars(self):
            self._converted = sklearn_trees.build_trees(self)
        return self._converted

    @estimators_.setter
    def estimators_(self, estimators: list[DecisionTreeClassifier]) -> None:
        """Forests are merged or cut down by assigning their trees."""
        self._trees, self._converted = sklearn_trees.adopt_trees(self, estimators), list(estimators)
        self._seeds, self._samplings = [], []

    @property
    def estimator_(self) -> DecisionTreeClassifier:
        check_is_fitted(self)
        return self.estimator

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        check_is_fitted(self)
        if not self._knows_bags():
            raise AttributeError("The bags of trees that were loaded or assigned are not known.")
        return [
            np.repeat(np.arange(sampling.n_rows, dtype=np.int32), sampling.draws(seed))
            if sampling.bagging
            else np.arange(sampling.n_rows, dtype=np.int32)
            for sampling, seed in zip(self._samplings, self._seeds, strict=True)
        ]

    def __len__(self) -> int:
        check_is_fitted(self)
        return self._trees.n_trees

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[DecisionTreeClassifier]:
        return iter(self.estimators_)

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in super().__getstate__().items() if name != "_converted"}

    def _get_fitted_attr_html(self, doc_link: str = "") -> Any:
        """A notebook lists only what is stored, as reading `estimators_` converts each tree."""
        stored = BaseEstimator()
        vars(stored).update(vars(self))
        listing = stored._get_fitted_attr_html(doc_link)
        listing.estimator_class = type(self)
        return listing

    @abstractmethod
    def _encode(self, X: Any) -> Matrix: ...

    @property
    def _trees(self) -> Trees:
        return self._router.trees

    @_trees.setter
    def _trees(self, trees: Trees) -> None:
        self._router = TreePredictor(trees, int(np.sum(self.n_classes_)))

    @property
    def _sampling(self) -> Sampling:
        return self._samplings[-1]

    def _knows_bags(self) -> bool:
        return len(self._samplings) == self._trees.n_trees

    def _threads(self) -> int:
        return effective_n_jobs(self.n_jobs)

    def _find_leaves(self, X: Any) -> NDArray[np.int32]:
        matrix = self._encode(X)
        return self._router.leaves(matrix, self._threads())
