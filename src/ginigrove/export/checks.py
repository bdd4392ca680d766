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
    splits = forest.trees.nodes[is_split(forest.trees.nodes)]
    splits = splits[split_threshold(splits) < ALL_VALUES]
    cuts, columns = split_threshold(splits), split_column(splits)
    low, high = np.full((2, forest.encoding.n_columns), np.nan)
    np.fmin.at(low, columns, cuts)
    np.fmax.at(high, columns, cuts)
    size, spread = np.abs(cuts), (high - low)[columns]
    is_coarse = (size > _LARGEST_WHOLE_FLOAT32) | ((size > 0) & (size < np.finfo(np.float32).tiny))
    # All of a column's cuts lie within a thousand float32 steps, and not between whole numbers.
    is_coarse |= (spread > 1e-12 * size) & (spread < 1e-4 * size) & (cuts % 0.5 != 0)
    if not is_coarse.any():
        return None
    return (
        f"Column(s) {forest.encoding.named(np.unique(columns[is_coarse]).tolist())} are cut among "
        "numbers too large, too small or too close together for float32, so a row near a cut may "
        "take the other branch."
    )
