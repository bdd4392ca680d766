"""What every export needs: the contents of the leaves, and the columns that may not carry over."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.trees import ALL_VALUES, Trees

_LARGEST_WHOLE_FLOAT32 = 2**24


def leaf_entries(tree: Trees) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The entries of one tree, in the order of their leaves: each one's leaf, and its number."""
    counts = np.maximum(-tree.nodes["child"], 0)
    leaves = np.repeat(np.arange(len(counts)), counts)
    first_of_leaf = np.cumsum(counts) - counts
    return leaves, tree.nodes["slot"][leaves] + np.arange(len(leaves)) - first_of_leaf[leaves]


def name_columns(forest: Any, columns: Iterable[int]) -> str:
    names = getattr(forest, "feature_names_in_", range(forest.n_features_in_))
    return ", ".join(repr(names[column]) for column in columns)


def large_integers_message(forest: Any) -> str:
    return (
        f"Column(s) {name_columns(forest, forest._encoding.large_integers)} hold whole numbers "
        "that the floating-point input of an exported forest cannot tell apart. Drop them, or "
        "subtract an offset from them, and fit again."
    )


def float32_message(forest: Any) -> str | None:
    """A warning if there are cuts among numbers, such as timestamps, too large for float32."""
    nodes = forest._trees.nodes
    size = np.abs(nodes["value"])
    is_coarse = (nodes["child"] > 0) & (size > _LARGEST_WHOLE_FLOAT32) & (size < ALL_VALUES)
    if not is_coarse.any():
        return None
    columns = name_columns(forest, np.unique(nodes["slot"][is_coarse] >> 1).tolist())
    return (
        f"Column(s) {columns} are cut beyond 2**24, where float32 merges whole numbers, so a row "
        "close to a cut may take the other branch."
    )
