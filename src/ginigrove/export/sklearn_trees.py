"""Our trees as scikit-learn's, for the tools that read those.

We store only what prediction needs, so the counts and impurity of inner nodes are rebuilt from the
leaves.
"""

import copy
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from ginigrove.export.checks import float32_message, large_integers_message
from ginigrove.forest import nodes as packed
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.structure import tree_structure
from ginigrove.forest.trees import Trees, join_trees, single_tree
from ginigrove.runtime.sklearn_private import NODE_DTYPE, Tree, ccp_pruning_path

Indices = NDArray[np.intp]

_NO_CHILD, _NO_FEATURE = -1, -2


class UnconvertibleError(ValueError, AttributeError):
    """The trees do not fit scikit-learn's. It is an AttributeError too, so `hasattr` works."""


def to_sklearn(forest: Forest, ours: Any) -> Any:
    """Convert the estimator `ours` to scikit-learn's own forest, which shares no memory with it."""
    trees = build_trees(forest, ours)
    if columns := _columns_with_learned_missing(trees):
        warnings.warn(
            f"The trees learned where missing values of column(s) {forest.encoding.named(columns)} "
            "go. scikit-learn, shap and treelite follow that, but skl2onnx ignores it.",
            stacklevel=3,
        )
    converted = _with_shared_arguments(RandomForestClassifier(), ours)
    converted.n_estimators, converted.estimators_ = len(trees), trees
    converted.estimator_ = DecisionTreeClassifier()
    converted.is_categorical_ = None
    # The size of the training set is withheld: with it, `estimators_samples_` would replay
    # scikit-learn's generator and report bags that these trees never saw.
    return _with_fitted_attributes(converted, ours)


def to_sklearn_tree(forest: Forest, ours: Any) -> Any:
    """Convert the lone tree `ours` to scikit-learn's own tree, which shares no memory with it."""
    converted = _with_shared_arguments(build_trees(forest, ours)[0], ours)
    return _with_fitted_attributes(converted, ours)


def pruning_path(forest: Forest, ours: Any) -> dict[str, NDArray[np.float64]]:
    """Return the pruning path of a lone tree. It reads no thresholds, so categories do no harm."""
    n_classes = np.array(ours.n_classes_, np.intp, ndmin=1)
    path = ccp_pruning_path(_convert(forest.trees, ours.n_features_in_, n_classes, ours.criterion))
    # Rounding can leave a split of no gain below zero, which `ccp_alpha` would refuse.
    return {name: np.maximum(values, 0.0) for name, values in path.items()}


def _with_fitted_attributes(converted: Any, ours: Any) -> Any:
    of_shape = ("classes_", "n_classes_", "n_outputs_", "n_features_in_", "feature_names_in_")
    for name in (*of_shape, "oob_score_", "oob_decision_function_"):
        if hasattr(ours, name):
            setattr(converted, name, copy.deepcopy(getattr(ours, name)))
    return converted


def build_trees(forest: Forest, ours: Any) -> list[Any]:
    """Build a scikit-learn tree for each of ours, which gives the same answers on float32 input."""
    _check_convertible(forest)
    n_columns, n_classes = ours.n_features_in_, np.array(ours.n_classes_, np.intp, ndmin=1)
    template = _with_shared_arguments(DecisionTreeClassifier(), ours)
    template.class_weight = None  # The forest has already applied it.
    template.n_features_in_, template.n_outputs_ = n_columns, len(n_classes)
    template.max_features_ = forest.parameters.settings(1, n_columns).max_features
    template.is_categorical_ = None
    classes = [np.arange(count, dtype=np.float64) for count in n_classes]
    template.classes_ = classes if len(classes) > 1 else classes[0]
    template.n_classes_ = n_classes if len(classes) > 1 else n_classes[0]

    estimators = []
    unknown = [None] * forest.trees.n_trees
    for index, seed in enumerate(forest.seeds if forest.knows_bags else unknown):
        estimator = copy.copy(template)
        estimator.random_state = seed
        estimator.tree_ = _convert(forest.trees.tree(index), n_columns, n_classes, ours.criterion)
        estimators.append(estimator)
    return estimators


def adopt_trees(forest: Forest, ours: Any, estimators: list[Any]) -> Trees:
    """Convert scikit-learn's trees to ours, for a forest with the same columns and classes."""
    _check_convertible(forest)
    n_classes = np.array(ours.n_classes_, ndmin=1)
    trees = [estimator.tree_ for estimator in estimators]
    if not trees or not all(
        tree.n_features == ours.n_features_in_
        and np.array_equal(tree.n_classes, n_classes)
        and getattr(estimator, "is_categorical_", None) is None
        for tree, estimator in zip(trees, estimators, strict=True)
    ):
        raise ValueError(
            "estimators_ must be trees over this forest's numeric columns and classes."
        )
    return join_trees([_adopt(tree, n_classes) for tree in trees])


def _adopt(tree: Any, n_classes: Indices) -> Trees:
    splits = np.flatnonzero(tree.children_left != _NO_CHILD)
    # A parent precedes its children there, and listing them pair by pair keeps that so.
    order = np.append(0, np.stack([tree.children_left, tree.children_right], axis=1)[splits])
    is_leaf = tree.children_left[order] == _NO_CHILD
    leaves = order[is_leaf]
    shares = np.hstack([tree.value[leaves, output, :n] for output, n in enumerate(n_classes)])
    owners, classes = shares.nonzero()
    counts, weights = np.bincount(owners), tree.weighted_n_node_samples[leaves]
    rows = np.zeros(len(owners), np.int32)
    # Their classes are not recorded.
    rows[np.cumsum(counts) - counts] = tree.n_node_samples[leaves]
    nodes = packed.new_splits(
        tree.feature[order],
        np.minimum(tree.threshold[order], packed.ALL_VALUES),
        1 - tree.missing_go_to_left[order],
        2 * np.searchsorted(splits, order) + 1,
    )
    nodes[is_leaf] = packed.new_leaves(weights, counts)
    entry_weights = shares[owners, classes] * weights[owners]
    return single_tree(nodes, classes.astype(np.int32), entry_weights, rows, rows[:0])


def _columns_with_learned_missing(estimators: list[Any]) -> list[int]:
    """List the columns whose missing values do not always follow the child with more rows."""
    columns = set()
    for tree in (estimator.tree_ for estimator in estimators):
        rows = tree.n_node_samples
        by_default = rows[tree.children_left] > rows[tree.children_right]
        columns |= set(tree.feature[tree.missing_go_to_left != by_default].tolist())
    return sorted(columns)


def _with_shared_arguments(target: Any, ours: Any) -> Any:
    given = ours.get_params(deep=False)
    shared = (given.keys() & target.get_params(deep=False).keys()) - {"categorical_features"}
    return target.set_params(**{name: copy.deepcopy(given[name]) for name in shared})


def why_unconvertible(forest: Forest) -> str | None:
    """Say why scikit-learn's trees cannot hold this forest, and what to call instead, or None."""
    instead = (
        "ginigrove.tree_text(estimator) prints a tree, and estimator.shap_values(X) gives SHAP "
        "values."
    )
    if categories := np.flatnonzero(forest.encoding.level_counts).tolist():
        return (
            f"Column(s) {forest.encoding.named(categories)} are split as categories, which shap, "
            f"plot_tree and other readers of scikit-learn's trees would take for numbers. {instead}"
            " For those tools, encode the columns first, as with pandas.get_dummies, and fit again."
        )
    if forest.encoding.large_integers:
        return f"{large_integers_message(forest)} Or else, {instead}"
    return None


def _check_convertible(forest: Forest) -> None:
    if reason := why_unconvertible(forest):
        raise UnconvertibleError(reason)
    if message := float32_message(forest):
        warnings.warn(f"scikit-learn's trees read float32. {message}", stacklevel=3)


def _convert(tree: Trees, n_columns: int, n_classes: Indices, criterion: str) -> Any:
    order, depths, sizes, weights = tree_structure(tree)
    rows, totals = _node_totals(tree, depths, n_classes)
    # scikit-learn numbers nodes in preorder, so a left child follows its parent.
    nodes, shares = tree.nodes[order], (totals / weights[:, None, None])[order]
    is_split, left = packed.is_split(nodes), np.arange(1, len(nodes) + 1)
    thresholds = packed.split_threshold(nodes)
    thresholds = np.where(thresholds == packed.ALL_VALUES, np.inf, thresholds)
    fields = {
        "left_child": np.where(is_split, left, _NO_CHILD),
        "right_child": np.where(is_split, left + np.roll(sizes[order], -1), _NO_CHILD),
        "feature": np.where(is_split, packed.split_column(nodes), _NO_FEATURE),
        "threshold": np.where(is_split, thresholds, _NO_FEATURE),
        "impurity": _impurity(shares, criterion),
        "n_node_samples": rows[order],
        "weighted_n_node_samples": weights[order],
        "missing_go_to_left": is_split & ~packed.missing_goes_right(nodes),
    }
    arguments = [n_columns, n_classes, len(n_classes)]
    if "split_kind" in NODE_DTYPE.names:  # scikit-learn 1.10 added categories.
        fields["split_kind"] = np.where(is_split, 0, -1)
        arguments.append(np.full(n_columns, -1, np.intp))

    records = np.zeros(len(nodes), NODE_DTYPE)
    for name, field in fields.items():
        records[name] = field
    converted = Tree(*arguments)
    converted.__setstate__(
        {"max_depth": depths.max(), "node_count": len(nodes), "nodes": records, "values": shares}
    )
    return converted


def _node_totals(tree: Trees, depths: Indices, n_classes: Indices) -> tuple[Any, Any]:
    """Each node's distinct rows, and its weights as outputs by classes."""
    nodes = tree.nodes
    leaves, entries = packed.leaf_entries(nodes)
    labels = tree.entry_class[entries]
    first_class = np.cumsum(n_classes) - n_classes
    outputs = np.searchsorted(first_class, labels, side="right") - 1

    rows = np.bincount(leaves, tree.entry_rows[entries] * (outputs == 0), len(nodes))
    totals = np.zeros((len(nodes), len(n_classes), n_classes.max()))
    totals[leaves, outputs, labels - first_class[outputs]] = tree.entry_weight[entries]
    for depth in reversed(range(depths.max())):
        splits = np.flatnonzero(packed.is_split(nodes) & (depths == depth))
        left = packed.left_child(nodes[splits])
        rows[splits], totals[splits] = rows[left] + rows[left + 1], totals[left] + totals[left + 1]
    return rows, totals


def _impurity(shares: NDArray[np.float64], criterion: str) -> NDArray[np.float64]:
    if criterion == "gini":
        terms = shares * (1 - shares)
    else:
        terms = shares * np.log2(1 / np.where(shares > 0, shares, 1))
    return terms.sum(axis=2).mean(axis=1)
