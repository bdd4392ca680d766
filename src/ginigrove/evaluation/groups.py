"""Groups of rows that are not independent, and what that does to a variance (Kish, 1965)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.metrics.confusion import cell_of_rows
from ginigrove.metrics.formulas import RATES, Counts, ratio
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import encode


class Groups:
    """From a group label for each row, or None for independent rows.

    `shared` lists the rows that are not alone in their group. Only they change a variance, so the
    methods take values for those rows alone, and cost little where most groups are single rows.
    """

    def __init__(self, labels: ArrayLike | None = None) -> None:
        self.codes: Array = np.zeros(0, np.intp) if labels is None else _codes(labels)
        sizes = np.bincount(self.codes)
        self.count: int = len(sizes)
        self.shared = np.flatnonzero((sizes > 1)[self.codes])
        self._shared_codes = (np.cumsum(sizes > 1) - 1)[self.codes[self.shared]]
        self.degrees = self.count - 1 if len(self.shared) else math.inf

    def variance(self, independent: float, influence: Array) -> float:
        """From a figure's variance on independent rows, and the shared rows' influence on it."""
        return max(independent + self._cross_products(influence), 0.0) * (1 + 1 / self.degrees)

    def kish_size(self, rows: float, counted: Array) -> float:
        """The effective number of some `rows`, if those of a group move as one."""
        return float(ratio(rows**2, rows + self._cross_products(counted)))

    def effective_trials(self, rate: str, counts: Counts, positive: Array, flagged: Array) -> float:
        """The number of independent rows that would show a rate as precisely as `counts` do."""
        successes, failures = RATES[rate](counts)
        trials, cells = float(successes + failures), cell_of_rows(positive, flagged)
        won, lost = RATES[rate](Counts(*(cells == cell for cell in range(4))))
        tried = won | lost
        groups = trials - tried.sum() + np.count_nonzero(np.bincount(self._shared_codes, tried))
        if groups == trials or groups == 1:
            return float(groups)
        if not (successes and failures):
            # Nothing shows how alike a group's rows are, so assume the worst.
            return self.kish_size(trials, tried)
        share = successes / trials
        design_effect = 1 + self._cross_products(won - share * tried) / (share * failures)
        return float(trials / max(design_effect * groups / (groups - 1), 1))

    def _cross_products(self, values: Array) -> float:
        """The sum of the products of values, over ordered pairs of rows within a group."""
        return float((np.bincount(self._shared_codes, values) ** 2).sum() - (values * values).sum())


def _codes(labels: ArrayLike) -> Array:
    given = np.asarray(labels)
    is_numbered = given.ndim == 1 and given.dtype.kind in "iu" and len(given)
    if is_numbered and given.min() >= 0 and given.max() < 8 * len(given):
        # Counting closes the gaps in linear time, where `encode` would sort.
        numbers = given.astype(np.intp, copy=False)
        return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
    return encode(labels, "the groups").codes.astype(np.intp)
