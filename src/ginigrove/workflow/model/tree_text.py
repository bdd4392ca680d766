"""`ginigrove.tree_text`: a tree of a model or of an estimator, as text."""

from collections.abc import Sequence
from typing import Any

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import printable
from ginigrove.tables.columns.schema import Column, Schema
from ginigrove.workflow.explain.features import features_of
from ginigrove.workflow.explain.tree_outline import outline
from ginigrove.workflow.explain.tree_view import TreeView, view_of_forest, view_tree
from ginigrove.workflow.model.model import state_of

_MOST_INDENTS = 40


def tree_text(
    model: Any,
    tree: int = 0,
    *,
    depth: int | None = None,
    feature_names: Sequence[str] | None = None,
) -> str:
    """One tree as an outline, categories included, with each node's class counts and Gini.

    Parameters
    ----------
    model : Model, its path, or a fitted DecisionTreeClassifier or RandomForestClassifier
    tree : int, default=0
        Which tree of a forest.
    depth : int, optional
        How many splits deep to go. By default 3 in a forest, and in a lone tree as many as fit in
        63 nodes.
    feature_names : list of str, optional
        For an estimator, a name for each column. By default those of the frame it was fitted on.

    Returns
    -------
    str

    Examples
    --------
    >>> import ginigrove
    >>> lights = ginigrove.DecisionTreeClassifier().fit([["red"], ["green"]], ["stop", "go"])
    >>> print(ginigrove.tree_text(lights, feature_names=["light"]))
    All rows
    |  go: 1, stop: 1; Gini 0.500; decrease 0.5000
    +- light = 'green'
    |     go: 1, stop: 0; Gini 0.000; leaf: go
    +- light = 'red'
          go: 0, stop: 1; Gini 0.000; leaf: stop
    """
    if hasattr(model, "fit"):
        view = _view_estimator(model, tree, depth, feature_names)
    elif feature_names is not None:
        raise InputError("feature_names is for an estimator. A model has its table's own names.")
    else:
        view = view_tree(state_of(model).predictor, tree, depth)
    lines = outline(view, _MOST_INDENTS, every_level=True)
    return "\n".join(line.first + printable(line.text) for line in lines)


def _view_estimator(estimator: Any, tree: int, depth: int | None, names: Any) -> TreeView:
    forest = getattr(estimator, "_forest", None)
    if forest is None or estimator.n_outputs_ > 1:
        raise InputError(
            "tree_text takes ginigrove's own tree or forest, fitted on one output. For a tree of a "
            "forest, give the forest and the tree's number, as in tree_text(forest, 3)."
        )
    encoding = forest.encoding
    if names is None:
        names = encoding.names or [f"feature_{number}" for number in range(encoding.n_columns)]
    if len(names) != encoding.n_columns:
        raise InputError(f"There are {encoding.n_columns:,} columns, but {len(names):,} names.")
    schema = Schema(tuple(Column(str(name), "number") for name in names))
    features = features_of(schema, encoding)
    return view_of_forest(forest, features, estimator.classes_.tolist(), tree, depth)
