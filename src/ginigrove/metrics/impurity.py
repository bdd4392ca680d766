"""Gini impurity, the quantity that the forest's splits reduce."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.metrics.docstrings import documented
from ginigrove.metrics.formulas import ratio
from ginigrove.metrics.inputs import Array, as_numbers, rescaled
from ginigrove.runtime.errors import InputError


@documented("float, or ndarray for several nodes")
def gini_impurity(counts: ArrayLike) -> Any:
    """The chance that two rows drawn from a node differ in class; NaN for an empty node.

    Examples
    --------
    >>> gini_impurity([4, 6])
    0.48
    """
    return _plain(_impurity(_as_counts(counts)))


@documented("float, or ndarray for several splits")
def gini_decrease(left: ArrayLike, right: ArrayLike, *others: ArrayLike) -> Any:
    """A parent's impurity less the weighted mean of its children's, of which there are two or more.

    Examples
    --------
    >>> gini_decrease([2, 0], [3, 5])
    0.125
    >>> round(gini_decrease([3, 2], [0, 4], [2, 3]), 3)
    0.116
    """
    given = (left, right, *others)
    children, names = list(map(_as_counts, given)), list(map(_class_names, given))
    if all(names) and any(own != names[0] for own in names):
        classes = list(dict.fromkeys(name for own in names for name in own))
        # `value_counts` puts each node's classes in its own order, and leaves out absent ones.
        children = [
            counts @ [[name == label for label in classes] for name in own]
            for counts, own in zip(children, names, strict=True)
        ]
    if len({child.shape for child in children}) > 1:
        raise InputError("The children differ in shape. Give each a count for every class.")
    parent = np.sum(children, axis=0)
    weighted = sum(child.sum(axis=-1) * np.nan_to_num(_impurity(child)) for child in children)
    # Rounding alone could make a split of no gain look harmful.
    return _plain(np.maximum(_impurity(parent) - ratio(weighted, parent.sum(axis=-1)), 0.0))


def _impurity(counts: Array) -> Array:
    counts = rescaled(counts)
    total = counts.sum(axis=-1, keepdims=True)
    return ratio((counts * (total - counts)).sum(axis=-1), total[..., 0] ** 2)


def _as_counts(values: ArrayLike) -> Array:
    counts = as_numbers(values, "counts")
    if not counts.ndim or (counts < 0).any():
        raise InputError("Give one count for each class, 0 or more, such as [4, 6].")
    return counts


def _class_names(counts: Any) -> list[Any]:
    """Return a frame's columns or a Series' index. Other arrays have no class names."""
    return list(counts.keys() if hasattr(counts, "keys") else getattr(counts, "columns", ()))


def _plain(values: Array) -> Any:
    return values if values.ndim else float(values)
