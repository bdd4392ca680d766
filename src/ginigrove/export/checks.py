"""Messages about the columns whose values may not carry over to an exported forest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.nodes import ALL_VALUES, is_split, split_column, split_threshold
from ginigrove.learners.blend import Blend
from ginigrove.learners.logistic import LogisticMember

_LARGEST_WHOLE_FLOAT32 = 2**24


def large_integers_message(model: Forest | Blend) -> str:
    columns = model.encoding.named(model.encoding.large_integers)
    return (
        f"Column(s) {columns} hold whole numbers "
        "that the floating-point input of an exported forest cannot tell apart. Drop them, or "
        "subtract an offset from them, and fit again."
    )


def float32_message(model: Forest | Blend) -> str | None:
    """Return a warning if there are cuts among numbers, such as timestamps, that float32 merges."""
    parts = [model] if isinstance(model, Forest) else model.members
    cuts, columns = map(np.concatenate, zip(*map(_cuts, parts), strict=True))
    low, high = np.full((2, model.encoding.n_columns), np.nan)
    np.fmin.at(low, columns, cuts)
    np.fmax.at(high, columns, cuts)
    size, spread = np.abs(cuts), (high - low)[columns]
    is_coarse = (size > _LARGEST_WHOLE_FLOAT32) | ((size > 0) & (size < np.finfo(np.float32).tiny))
    # All of a column's cuts lie within a thousand float32 steps, and not between whole numbers.
    is_coarse |= (spread > 1e-12 * size) & (spread < 1e-4 * size) & (cuts % 0.5 != 0)
    if not is_coarse.any():
        return None
    return (
        f"Column(s) {model.encoding.named(np.unique(columns[is_coarse]).tolist())} are cut among "
        "numbers too large, too small or too close together for float32, so a row near a cut may "
        "take the other branch."
    )


def _cuts(part: Any) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Return the cuts of a forest or a member, or its curves' knots, and the column of each."""
    if isinstance(part, LogisticMember):
        return part.knots, np.repeat(np.arange(len(part.missing)), np.diff(part.first))
    nodes = part.trees.nodes
    splits = nodes[is_split(nodes)]
    # A cut beyond every value, on either side, only sets the missing values apart.
    splits = splits[np.abs(split_threshold(splits)) < ALL_VALUES]
    return split_threshold(splits), split_column(splits)
