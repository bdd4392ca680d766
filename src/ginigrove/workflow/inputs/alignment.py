"""Pairing the rows of pandas objects by their index, where pairing by position would be wrong."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ginigrove.runtime.errors import InputError


def aligned(arguments: Mapping[str, Any], truth: str) -> dict[str, Any]:
    """The arguments, with each pandas object's rows in the order of the first such object's.

    The keys name the arguments in a message, and `truth` is the key that holds the true classes.
    Other arrays go by position, and so does a pandas object whose labels say nothing of the order.
    """
    result = dict(arguments)
    indexes = {name: value.index for name, value in arguments.items() if _is_pandas(value)}
    if len(indexes) < 2:
        return result
    (first, wanted), *others = indexes.items()
    # Features and scores are often rebuilt from arrays, which numbers their rows afresh. A table's
    # own column of classes is not, so its row numbers are true labels.
    is_column = truth in indexes and getattr(arguments[truth], "name", truth) is not None
    are_numbers_labels = is_column and _is_numbered(indexes[truth])
    for name, index in others:
        if len(index) != len(wanted) or index.equals(wanted):
            continue
        labels, own = wanted.to_flat_index(), index.to_flat_index()
        is_shared = labels.isin(own)
        numbered = first if _is_numbered(wanted) else name if _is_numbered(index) else None
        if not is_shared.any() or (numbered and not (is_shared.all() and own.isin(labels).all())):
            continue
        if not (is_shared.all() and labels.is_unique):
            fault = "repeat labels" if is_shared.all() else "share only some labels"
            raise InputError(
                f"The pandas indexes of {first} and {name} differ, and they {fault}, so the rows "
                "cannot be paired. Give both the same index or, to pair the rows by position, "
                f"give {name} as an array, with .to_numpy()."
            )
        if numbered and not (are_numbers_labels and numbered in (first, truth)):
            raise InputError(
                f"The pandas indexes of {first} and {name} hold the same labels in another order, "
                f"but that of {numbered} may only number its rows. To pair the rows by label, call "
                f".sort_index() on both. To pair them by position, give {name} as an array, with "
                ".to_numpy()."
            )
        result[name] = arguments[name].iloc[own.get_indexer(labels)]
    return result


def _is_pandas(value: Any) -> bool:
    pandas = sys.modules.get("pandas")  # Whoever holds such a value has imported it already.
    return pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame)


def _is_numbered(index: Any) -> bool:
    """Whether the index is 0, 1, 2 and so on, with no name, as pandas makes one by default."""
    return index.name is None and np.array_equal(index, np.arange(len(index)))
