"""What the tree and the forest share: reading `X` and `y`, predicting, and following rows."""

from abc import ABC
from itertools import pairwise
from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ginigrove.estimators.columns import has_columns, read_input, table_shape
from ginigrove.estimators.encoding import encode_input, learn_encoding, marked_categories
from ginigrove.estimators.targets import read_target
from ginigrove.forest.encoding import Encoding
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.targets import Target
from ginigrove.forest.matrix import Matrix
from ginigrove.forest.nodes import is_split, left_child
from ginigrove.forest.structure import tree_structure
from ginigrove.forest.trees import Trees

_FEW_ROWS = 32  # Asking joblib for the number of threads takes as long as predicting so many rows.


class TreeEstimator(ClassifierMixin, MultiOutputMixin, BaseEstimator, ABC):
    """A classifier whose fit is a `Forest`, of one tree or many."""

    categorical_features: Any
    classes_: Any
    n_classes_: Any
    _forest: Forest

    def predict_proba(self, X: Any) -> Any:
        """The class shares of each row's leaf, averaged over the trees, in the order of `classes_`.

        With several outputs, a list with an array for each.
        """
        matrix = self._encode(X)
        threads = self._threads() if matrix.n_rows > _FEW_ROWS else 1
        return self._by_output(self._forest.predictor.probabilities(matrix, threads))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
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

    def shap_values(self, X: Any) -> Any:
        """Each column's exact SHAP value for each class's probability, categories included.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features, n_classes), or a list with one for each output
            As from shap's `TreeExplainer` with no background rows. Summed over the columns and
            added to `expected_value_`, they give `predict_proba`.

        Examples
        --------
        >>> from ginigrove import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([["red", 5], ["blue", 5]], ["stop", "go"])
        >>> tree.shap_values([["red", 5]])[0, :, 1].tolist(), tree.expected_value_.tolist()
        ([0.5, 0.0], [0.5, 0.5])
        """
        from ginigrove.forest.explain.shapley import shapley_values

        matrix, counts = self._encode(X), np.array(self.n_classes_, ndmin=1)
        columns, n_classes = np.arange(matrix.n_columns, dtype=np.int32), int(counts.sum())
        values = np.zeros((matrix.n_rows, matrix.n_columns, n_classes))
        for first, end in pairwise([0, *np.cumsum(counts)]):
            for label in range(first + 1, end):
                labels = np.full(matrix.n_rows, label, np.int32)
                values[..., label] = shapley_values(
                    self._forest.trees, matrix, columns, labels, n_classes, self._threads()
                )
                values[..., first] -= values[..., label]  # The probabilities add up to 1.
        return self._by_output(values)

    @property
    def expected_value_(self) -> Any:
        """Each class's probability when no column is known: where `shap_values` start from."""
        from ginigrove.forest.explain.shapley import base_values

        check_is_fitted(self)
        shares = base_values(self._forest.trees, int(np.sum(self.n_classes_)))
        return self._by_output(shares * self.n_outputs_)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the decrease in impurity. It favours columns with many values."""
        check_is_fitted(self)
        return self._forest.importances(self._threads())

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """A mask of the columns that are split as categories, or None if there are none."""
        check_is_fitted(self)
        mask = self._forest.encoding.level_counts > 0
        return mask if mask.any() else None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_forest")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in super().__getstate__().items() if name != "_converted"}

    def _get_fitted_attr_html(self, doc_link: str = "") -> Any:
        """List only stored attributes in a notebook, as reading the others converts each tree."""
        from ginigrove.runtime.sklearn_private import stored_attributes_html

        return stored_attributes_html(self, doc_link)

    def _threads(self) -> int:
        return 1

    def _forget_fit(self) -> None:
        for name in ("_forest", "_converted", "oob_score_", "oob_decision_function_"):
            self.__dict__.pop(name, None)

    def _start_fit(self, X: Any, y: Any) -> tuple[Encoding, Matrix, Target]:
        # A fit that fails or is interrupted must not leave old trees beside new columns.
        self._forget_fit()
        table = read_input(X, self)
        validate_data(self, X, y, skip_check_array=True)
        names = getattr(self, "feature_names_in_", None)
        is_category = marked_categories(self.categorical_features, table, names)
        encoding = learn_encoding(table, is_category, names)
        return encoding, encode_input(table, encoding), self._learn_classes(y)

    def _learn_classes(self, y: Any) -> Target:
        target = read_target(y)
        self.n_outputs_, counts = len(target.classes), list(map(len, target.classes))
        self.classes_ = target.classes[0] if self.n_outputs_ == 1 else target.classes
        self.n_classes_ = counts[0] if self.n_outputs_ == 1 else counts
        return target

    def _encode(self, X: Any) -> Matrix:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        table, encoding = read_input(X, self), self._forest.encoding
        names = getattr(self, "feature_names_in_", None)
        # scikit-learn's check takes longer than a row's prediction, so skip it where it must pass.
        if names is None:
            is_alike = table is X and table_shape(table)[1] == encoding.n_columns
        else:
            is_alike = has_columns(X, names.tolist())
        if not is_alike:
            validate_data(self, X, reset=False, skip_check_array=True)
        return encode_input(table, encoding)

    def _by_output(self, values: NDArray[np.float64]) -> Any:
        """Split `values`, whose last axis has every output's classes, into an array an output."""
        if self.n_outputs_ == 1:
            return values
        return [part.copy() for part in np.split(values, np.cumsum(self.n_classes_)[:-1], axis=-1)]

    def _find_leaves(self, X: Any) -> NDArray[np.int32]:
        matrix = self._encode(X)
        return self._forest.predictor.leaves(matrix, self._threads())

    def _leaf_numbers(self, X: Any) -> NDArray[np.intp]:
        """Return each row's leaf in each tree, as rows by trees, numbered in preorder."""
        leaves, trees = self._find_leaves(X), self._forest.trees
        roots = trees.first_node[:-1]
        return _preorder(trees)[0][leaves.T + roots] - roots

    def _node_paths(self, X: Any) -> Any:
        leaves = self._find_leaves(X)
        return _paths(self._forest.trees, leaves)


def sklearn_trees() -> Any:
    """Import and return the converter on first use, as it needs scikit-learn's private API."""
    from ginigrove.export import sklearn_trees as module

    return module


def _preorder(trees: Trees) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.int32]]:
    """Return each node's number in preorder over all trees, its tree's root, and its depth."""
    structure = tree_structure(trees)
    roots = np.repeat(trees.first_node[:-1], np.diff(trees.first_node))
    numbers = np.empty_like(roots)
    numbers[roots + structure.order] = np.arange(len(roots))
    return numbers, roots, structure.depths


def _paths(trees: Trees, leaves: NDArray[np.int32]) -> Any:
    """Return a sparse matrix of rows by all trees' nodes, which marks the path to each leaf."""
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
    while len(nodes):  # Each path is written backwards, from its leaf.
        ends -= 1
        visited[ends] = columns[nodes]
        nodes = parents[nodes]
        nodes, ends = nodes[nodes >= 0], ends[nodes >= 0]
    kind = csr_matrix if sklearn.get_config()["sparse_interface"] == "spmatrix" else csr_array
    marks = np.ones(len(visited), np.intp)
    return kind((marks, visited, row_starts), shape=(leaves.shape[1], len(columns)))
