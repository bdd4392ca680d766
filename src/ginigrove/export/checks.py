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
    """A warning if there are cuts among numbers, such as timestamps, too large for float32."""
    nodes = forest.trees.nodes
    size = np.abs(split_threshold(nodes))
    is_coarse = is_split(nodes) & (size > _LARGEST_WHOLE_FLOAT32) & (size < ALL_VALUES)
    if not is_coarse.any():
        return None
    columns = forest.encoding.named(np.unique(split_column(nodes[is_coarse])).tolist())
    return (
        f"Column(s) {columns} are cut beyond 2**24, where float32 merges whole numbers, so a row "
        "close to a cut may take the other branch."
    )
