"""The forest as a collection of trees: their leaves, paths, bags and scikit-learn forms."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn.ensemble
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.nodes import is_split, left_child
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.structure import tree_structure
from ginigrove.forest.trees import Trees


class TreeEnsemble(MetaEstimatorMixin, BaseEstimator, ABC):
    estimator = DecisionTreeClassifier()
    estimator_params = sklearn.ensemble.RandomForestClassifier().estimator_params

    n_jobs: int | None
    n_classes_: Any
    _forest: Forest

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Rows by trees: the leaf that each row ends in, numbered as in `estimators_`."""
        leaves, trees = self._find_leaves(X), self._forest.trees
        roots = trees.first_node[:-1]
        return _preorder(trees)[0][leaves.T + roots] - roots

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """A sparse matrix of the nodes that each row passes, and where each tree's nodes begin."""
        leaves, trees = self._find_leaves(X), self._forest.trees
        return _paths(trees, leaves), trees.first_node.astype(np.intp)

    def to_sklearn(self) -> sklearn.ensemble.RandomForestClassifier:
        """The same forest as scikit-learn's own class, for tools that accept no other."""
        check_is_fitted(self)
        return _sklearn_trees().to_sklearn(self._forest, self)

    @property
    def estimators_(self) -> list[DecisionTreeClassifier]:
        """The trees as scikit-learn's own, built when first asked for."""
        if "_converted" not in vars(self):
            check_is_fitted(self)
            self._converted = _sklearn_trees().build_trees(self._forest, self)
        return self._converted

    @estimators_.setter
    def estimators_(self, estimators: list[DecisionTreeClassifier]) -> None:
        """Forests are merged or cut down by assigning their trees."""
        check_is_fitted(self)
        trees = _sklearn_trees().adopt_trees(self._forest, self, estimators)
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

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in super().__getstate__().items() if name != "_converted"}

    def _get_fitted_attr_html(self, doc_link: str = "") -> Any:
        """A notebook lists only what is stored, as reading `estimators_` converts each tree."""
        from ginigrove.export.sklearn_private import stored_attributes_html

        return stored_attributes_html(self, doc_link)

    @abstractmethod
    def _encode(self, X: Any) -> Matrix: ...

    def _threads(self) -> int:
        return effective_n_jobs(self.n_jobs)

    def _find_leaves(self, X: Any) -> NDArray[np.int32]:
        matrix = self._encode(X)
        return self._forest.predictor.leaves(matrix, self._threads())


def _sklearn_trees() -> Any:
    """Imported on use, so that a change in scikit-learn's private API spares fit and predict."""
    from ginigrove.export import sklearn_trees

    return sklearn_trees


def _preorder(trees: Trees) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.int32]]:
    """Each node's number in preorder, counted over all trees, its tree's root and its depth."""
    structure = tree_structure(trees)
    roots = np.repeat(trees.first_node[:-1], np.diff(trees.first_node))
    numbers = np.empty_like(roots)
    numbers[roots + structure.order] = np.arange(len(roots))
    return numbers, roots, structure.depths


def _paths(trees: Trees, leaves: NDArray[np.int32]) -> Any:
    """Rows by the nodes of all trees, in preorder, given the `leaves` of `TreePredictor.leaves`."""
    columns, roots, depths = _preorder(trees)
    parents = np.full(len(columns), -1)
    splits = np.flatnonzero(is_split(trees.nodes))
    lefts = (roots + left_child(trees.nodes))[splits]
    parents[lefts] = parents[lefts + 1] = splits

    nodes = (leaves.T + trees.first_node[:-1]).ravel()
    ends = np.cumsum(depths[nodes] + 1, dtype=np.int64)
    index_type = np.int32 if max(ends[-1], len(columns)) < 2**31 else np.int64
    row_starts = np.append(0, ends[trees.n_trees - 1 :: trees.n_trees]).astype(index_type)
    visited = np.empty(ends[-1], index_type)
    while len(nodes):  # each path is written backwards, from its leaf
        ends -= 1
        visited[ends] = columns[nodes]
        nodes = parents[nodes]
        nodes, ends = nodes[nodes >= 0], ends[nodes >= 0]
    kind = csr_matrix if sklearn.get_config()["sparse_interface"] == "spmatrix" else csr_array
    marks = np.ones(len(visited), np.intp)
    return kind((marks, visited, row_starts), shape=(leaves.shape[1], len(columns)))
