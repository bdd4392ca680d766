"""Scored rows that cannot be matched to a table by their order or by their amounts."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.tables.columns.rare import FEWEST_ROWS

Array = NDArray[Any]

_STEPS_PER_DOUBLING = 64  # so that rounding moves an amount by at most 0.55%
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def rounded_amounts(amounts: Array, groups: Array | None = None) -> Array:
    """Round weights or costs to a geometric grid, except zero and any value that many rows share.

    The rows of one group count once, since they may all repeat one person's amount.
    """
    values, places, holders = np.unique(amounts, return_inverse=True, return_counts=True)
    if groups is not None:
        pairs = np.unique(groups.astype(np.int64) * len(values) + places)
        holders = np.bincount(pairs % len(values))
    is_rare = (holders < FEWEST_ROWS) & (values > 0)
    steps = np.floor(np.log2(values[is_rare]) * _STEPS_PER_DOUBLING) + 0.5
    values[is_rare] = np.exp2(steps / _STEPS_PER_DOUBLING)
    return values[places]


def shuffled_order(
    columns: Iterable[Array | None], groups: Array | None = None
) -> tuple[Array, Array | None]:
    """An order of the rows, and new numbers for their groups, that depend on their values alone.

    Each of `columns` has one value, or one row of values, for each row. The rows are sorted first,
    so that undoing the shuffle gives nothing away. They are then shuffled, since a budget takes the
    first of tied rows, and sorted ties would favour one class.
    """
    given = [np.atleast_2d(each.T) for each in columns if each is not None]
    hashes = np.ones(given[0].shape[1], np.uint64)
    for values in (values for each in given for values in each):
        hashes = _mixed(hashes ^ values.astype(np.float64).view(np.uint64))
    if groups is None:
        order = np.argsort(hashes)
    else:
        distinct, places = np.unique(groups, return_inverse=True)
        sums = np.zeros(len(distinct), np.uint64)
        np.add.at(sums, places, hashes)
        groups = np.argsort(np.argsort(sums))[places]
        order = np.lexsort((groups, hashes))
    return order[np.argsort(_mixed(np.arange(1, len(order) + 1, dtype=np.uint64)))], groups


def _mixed(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for _ in range(3):
        state = (state ^ state >> _HALF) * _MULTIPLIER
    return state
