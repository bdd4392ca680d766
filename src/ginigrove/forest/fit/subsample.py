"""Samples of a table in which a rare class keeps its rows."""

import numpy as np
from numpy.typing import NDArray

_RARE_CLASSES_SHARE, _FEWEST_ROWS_A_CLASS = 0.2, 20


def class_quota(class_rows: NDArray[np.intp], total: int) -> int:
    """The most rows to take of each class for about `total` in all. Small classes stay whole."""
    ascending = np.sort(class_rows)
    left_over = total - (np.cumsum(ascending) - ascending)
    return max(int((left_over // np.arange(len(ascending), 0, -1)).max()), 1)


def sample_by_class(
    labels: NDArray[np.int32], total: int, random: "np.random.Generator"
) -> NDArray[np.intp]:
    """Draw about `total` rows, sorted by class and in random order within each class."""
    class_rows = np.bincount(labels)
    quota = class_quota(class_rows, total)
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(class_rows)[:-1])
    return np.concatenate(
        [random.choice(rows, min(quota, len(rows)), replace=False) for rows in members]
    )


def class_rates(class_rows: NDArray[np.integer], total: float) -> NDArray[np.float64]:
    """The share of each class to draw for about `total` rows that resemble the table.

    Rare classes get more than their due, and the others keep their proportions.
    """
    least = max(_RARE_CLASSES_SHARE * total / len(class_rows), _FEWEST_ROWS_A_CLASS)
    reserved = np.minimum(class_rows, least)
    is_rare = reserved > class_rows * total / class_rows.sum()
    common = max(total - reserved[is_rare].sum(), 0) / max(class_rows[~is_rare].sum(), 1)
    return np.clip(reserved / np.maximum(class_rows, 1), common, None).clip(max=1)
