"""Frequency tables, in which a row stands for a number of separate cases that are all alike."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote
from ginigrove.tables.columns.roles import read_amounts
from ginigrove.tables.table import Table

_MOST_CASES = 10_000_000
_FEWEST_MIXED_CELLS = 4


def case_rows(table: Table, column: str) -> NDArray[np.intp]:
    """Return the row of each case, so that a row appears as often as `column` says."""
    counts = read_counts(table, column)
    check_case_total(column, counts.sum())
    return np.repeat(np.arange(table.rows), counts.astype(np.intp))


def read_counts(table: Table, column: str) -> NDArray[np.float64]:
    """Read the number of cases that each row stands for, which must be whole."""
    counts = read_amounts(table, column, "count")
    if len(broken := np.flatnonzero(counts % 1)):
        raise InputError(
            f"{quote(column)} has the count {counts[broken[0]]:g} on {table.place(broken[0])}. "
            "Give whole numbers or, if these are sampling weights, name them with --weight."
        )
    return counts


def check_case_total(column: str, total: float) -> None:
    """Refuse counts that add up to no case, or to too many. A part of a table may show that."""
    if not 0 < total <= _MOST_CASES:
        found = f"at least {total:,.0f}" if total else "0"
        raise InputError(
            f"{quote(column)} counts {found} cases. Give counts that add up to between "
            f"1 and {_MOST_CASES:,}. Dividing them all by one number keeps the probabilities."
        )


def are_counts(
    weights: NDArray[np.float64], features: pl.DataFrame, codes: NDArray[np.int32]
) -> bool:
    """Whether whole weights belong to a frequency table, which has one row for a cell and class.

    Held out, such a row is scored by the row of the other class, so the figures would be nonsense.
    """
    if np.any(weights % 1) or weights.max() == 1:
        return False
    cells = features.hash_rows(0).to_numpy()
    if pl.Series(cells + codes.astype(np.uint64)).n_unique() < len(codes):
        return False
    n_cells = pl.Series(cells).n_unique()
    return len(codes) - n_cells >= max(_FEWEST_MIXED_CELLS, n_cells / 4)
