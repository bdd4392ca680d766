"""All that we take from scikit-learn's private API, which any of its releases may change.

Import this only on use, so that fitting and predicting do not depend on it.
"""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.tree._tree import NODE_DTYPE, Tree, ccp_pruning_path
from sklearn.utils._param_validation import InvalidParameterError

__all__ = [
    "NODE_DTYPE",
    "InvalidParameterError",
    "Tree",
    "ccp_pruning_path",
    "stored_attributes_html",
]


def stored_attributes_html(ours: Any, doc_link: str) -> Any:
    """The notebook's table of fitted attributes, without those that are properties."""
    stored = BaseEstimator()
    vars(stored).update(vars(ours))
    listing = stored._get_fitted_attr_html(doc_link)
    listing.estimator_class = type(ours)
    return listing
