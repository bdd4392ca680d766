"""Groups of rows that are not independent, and what that does to a variance (Kish, 1965)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import encode


class Groups:
    """The groups that rows belong to, from a label for each row, or None for independent rows.

    `shared` lists the rows that are not alone in their group. Only they change a variance, so the
    methods take values for those rows alone, and cost little where most groups are single rows.
    """

    def __init__(self, labels: ArrayLike | None = None) -> None:
        self.codes: Array = np.zeros(0, np.intp) if labels is None else _codes(labels)
        sizes = np.bincount(self.codes)
        self.count: int = len(sizes)
        self.shared = np.flatnonzero((sizes > 1)[self.codes])
        self.shared_codes = (np.cumsum(sizes > 1) - 1)[self.codes[self.shared]]
        self.degrees = self.count - 1 if len(self.shared) else math.inf

    def variance(self, independent: float, influence: Array) -> float:
        """Adjust a figure's variance on independent rows, given the shared rows' influence."""
        return max(independent + self.cross_products(influence), 0.0) * (1 + 1 / self.degrees)

    def cross_products(self, values: Array) -> float:
        """The sum of the products of values, over ordered pairs of rows within a group."""
        return float((np.bincount(self.shared_codes, values) ** 2).sum() - (values * values).sum())


def _codes(labels: ArrayLike) -> Array:
    given = np.asarray(labels)
    is_numbered = given.ndim == 1 and given.dtype.kind in "iu" and len(given)
    if is_numbered and given.min() >= 0 and given.max() < 8 * len(given):
        # Counting closes the gaps in linear time, where `encode` would sort.
        numbers = given.astype(np.intp, copy=False)
        return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
    return encode(labels, "the groups").codes.astype(np.intp)
