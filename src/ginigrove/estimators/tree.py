"""One tree as a scikit-learn classifier. It is a forest of one, grown on every row."""

from typing import Any, ClassVar, Self

import numpy as np
import sklearn.tree
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import Bunch, check_consistent_length, check_random_state, metadata_routing
from sklearn.utils.validation import check_is_fitted

from ginigrove.estimators.base import TreeEstimator, sklearn_trees
from ginigrove.estimators.parameters import TREE_CONSTRAINTS, check_parameters
from ginigrove.estimators.targets import check_weights
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.fitter import ForestFitter, tree_seeds
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.structure import tree_structure

_NOT_METADATA = {"check_input": metadata_routing.UNUSED}
# An alpha of the pruning path must prune its branch, however the two sums were rounded.
_ALPHA_ROUNDING = 1e-13


class DecisionTreeClassifier(TreeEstimator):
    """One decision tree with exact splits: a drop-in for scikit-learn's, on the forest's engine.

    `X` is an array, a sparse matrix or a pandas or Polars frame. It may hold missing values and
    text columns, which are split as categories. `ginigrove.tree_text` prints the tree.

    Parameters
    ----------
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
max_features, random_state, max_leaf_nodes, min_impurity_decrease, class_weight, ccp_alpha, \
monotonic_cst
        As in :class:`sklearn.tree.DecisionTreeClassifier`, with the same defaults.
    splitter : {"best"}, default="best"
        scikit-learn's "random" is refused.
    categorical_features : mask, indices, names or "from_dtype", default=None
        Numeric columns to split as categories. Text columns always are.

    Attributes
    ----------
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_, max_features_, \
feature_importances_, tree_
        As in scikit-learn. A tree with categories has no `tree_`.
    expected_value_ : ndarray of shape (n_classes,)
        What a row's `shap_values` add to, to give its probabilities.

    Examples
    --------
    >>> from ginigrove import DecisionTreeClassifier
    >>> X, y = [[0, "a"], [1, "b"], [8, "a"], [9, "b"]], ["no", "no", "yes", "yes"]
    >>> tree = DecisionTreeClassifier().fit(X, y)
    >>> tree.get_depth(), tree.predict([[7, "b"]]).tolist()
    (1, ['yes'])
    """

    # `check_input` is taken because scikit-learn's ensembles pass it. Input is always checked.
    __metadata_request__fit: ClassVar[dict[str, Any]] = _NOT_METADATA
    __metadata_request__predict: ClassVar[dict[str, Any]] = _NOT_METADATA
    __metadata_request__predict_proba: ClassVar[dict[str, Any]] = _NOT_METADATA

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: str | float | None = None,
        random_state: int | np.random.RandomState | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: Any = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array of shape (n_samples,), default=None
        check_input : bool, default=True
            Has no effect.
        """
        check_parameters(self, TREE_CONSTRAINTS)
        encoding, matrix, target = self._start_fit(X, y)
        check_consistent_length(matrix.cells, target.codes)
        given = {name: getattr(self, name) for name in TREE_CONSTRAINTS if name != "splitter"}
        given["ccp_alpha"] = self.ccp_alpha and float(self.ccp_alpha) + _ALPHA_ROUNDING
        parameters = ForestParameters(n_estimators=1, bootstrap=False, **given)
        weights = check_weights(sample_weight, matrix.n_rows)
        seeds = tree_seeds(check_random_state(self.random_state), 1)
        trees, _ = ForestFitter(parameters, matrix, target, weights).grow(parameters, seeds)
        predictor = TreePredictor(trees, int(np.sum(self.n_classes_)))
        self._forest = Forest(predictor, encoding, parameters)
        return self

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The commonest class of each row's leaf, and the first of them on a tie."""
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """The class shares of each row's leaf. With several outputs, a list with one for each."""
        return super().predict_proba(X)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """The leaf that each row ends in. Nodes are numbered in preorder, left first."""
        return self._leaf_numbers(X)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix of the nodes that each row passes."""
        return self._node_paths(X)

    def get_depth(self) -> int:
        """Return the greatest number of splits between the root and a leaf."""
        check_is_fitted(self)
        return int(tree_structure(self._forest.trees).depths.max())

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return len(self._forest.trees.nodes) // 2 + 1

    def cost_complexity_pruning_path(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """The `ccp_alphas` at which branches are pruned, and the leaves' `impurities` then."""
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        return Bunch(**sklearn_trees().pruning_path(whole._forest, whole))

    def to_sklearn(self) -> sklearn.tree.DecisionTreeClassifier:
        """The same tree as scikit-learn's own class, for tools that accept no other."""
        check_is_fitted(self)
        return sklearn_trees().to_sklearn_tree(self._forest, self)

    @property
    def tree_(self) -> Any:
        """The nodes as scikit-learn's `Tree`, built when first asked for."""
        if "_converted" not in vars(self):
            check_is_fitted(self)
            self._converted = sklearn_trees().build_trees(self._forest, self)[0].tree_
        return self._converted

    @property
    def max_features_(self) -> int:
        """The number of columns tried at a split."""
        check_is_fitted(self)
        return self._forest.parameters.settings(1, self.n_features_in_).max_features


def tree_of(forest: Any, index: int) -> DecisionTreeClassifier:
    """Return one tree of a fitted forest as a `DecisionTreeClassifier` with the same columns."""
    shared = TREE_CONSTRAINTS.keys() - {"splitter", "class_weight", "random_state"}
    tree = DecisionTreeClassifier(**{name: getattr(forest, name) for name in shared})
    for name in ("classes_", "n_classes_", "n_outputs_", "n_features_in_", "feature_names_in_"):
        if hasattr(forest, name):
            setattr(tree, name, getattr(forest, name))
    whole = forest._forest
    predictor = TreePredictor(whole.trees.tree(index), int(np.sum(forest.n_classes_)))
    tree._forest = Forest(predictor, whole.encoding, whole.parameters)
    return tree


# `plot_tree`, `export_text` and shap accept only instances of scikit-learn's tree.
sklearn.tree.DecisionTreeClassifier.register(DecisionTreeClassifier)
