"""Messages about the columns whose values may not carry over to an exported forest."""

import numpy as np

from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.nodes import ALL_VALUES, is_split, split_column, split_threshold

_LARGEST_WHOLE_FLOAT32 = 2**24


def large_integers_message(forest: Forest) -> str:
    columns = forest.encoding.named(forest.encoding.large_integers)
    return (
        f"Column(s) {columns} hold whole numbers "
        "that the floating-point input of an exported forest cannot tell apart. Drop them, or "
        "subtract an offset from them, and fit again."
    )


def float32_message(forest: Forest) -> str | None:
    """A warning if there are cuts among numbers, such as timestamps, that float32 merges."""
    nodes = forest.trees.nodes
    size = np.abs(split_threshold(nodes))
    is_coarse = (size > _LARGEST_WHOLE_FLOAT32) & (size < ALL_VALUES)
    is_coarse |= (size > 0) & (size < np.finfo(np.float32).tiny)
    is_coarse &= is_split(nodes)
    if not is_coarse.any():
        return None
    columns = forest.encoding.named(np.unique(split_column(nodes[is_coarse])).tolist())
    return (
        f"Column(s) {columns} are cut beyond 2**24 or below 1e-38, where float32 merges numbers, "
        "so a row close to a cut may take the other branch."
    )
