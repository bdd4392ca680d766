"""Every private name of scikit-learn that ginigrove uses. Any of its releases may change these.

Import this only on use, so that fitting a forest and predicting do not depend on it.
"""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree._tree import NODE_DTYPE, Tree, ccp_pruning_path
from sklearn.utils._param_validation import InvalidParameterError

from ginigrove.runtime.threads import stop_if_cancelled

__all__ = [
    "NODE_DTYPE",
    "InvalidParameterError",
    "StoppableBooster",
    "Tree",
    "boosted_trees",
    "ccp_pruning_path",
    "stored_attributes_html",
]

# Our name for each field of a boosted tree's nodes, and then scikit-learn's.
_BOOSTED_FIELDS = {
    "is_leaf": "is_leaf",
    "column": "feature_idx",
    "threshold": "num_threshold",
    "missing_goes_left": "missing_go_to_left",
    "left": "left",
    "right": "right",
    "rows": "count",
    "value": "value",
}


class StoppableBooster(HistGradientBoostingClassifier):
    """A booster that Ctrl-C stops after the round in hand, even on another thread."""

    def _should_stop(self, scores: list[float]) -> bool:
        stop_if_cancelled()
        return bool(super()._should_stop(scores))


def boosted_trees(model: Any) -> tuple[float, list[Any]]:
    """Return a fitted binary booster's log odds before any tree, and the nodes of each tree."""
    trees = []
    for (tree,) in model._predictors:
        fields = [tree.nodes[theirs] for theirs in _BOOSTED_FIELDS.values()]
        dtype = [(ours, field.dtype) for ours, field in zip(_BOOSTED_FIELDS, fields, strict=True)]
        trees.append(np.rec.fromarrays(fields, dtype=dtype).view(np.ndarray))
    return model._baseline_prediction.item(), trees


def stored_attributes_html(ours: Any, doc_link: str) -> Any:
    """The notebook's table of fitted attributes, without those that are properties."""
    stored = BaseEstimator()
    vars(stored).update(vars(ours))
    listing = stored._get_fitted_attr_html(doc_link)
    listing.estimator_class = type(ours)
    return listing
