"""Spending a budget of flags on the best rows of a table, or of each of its periods."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ginigrove.evaluation.goals import Goal
from ginigrove.metrics.inputs import Array
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice

BACKTEST = "backtest"
_THURSDAY = 3  # 1 January 1970 was a Thursday, and a week begins on Monday.


class RowPeriods(NamedTuple):
    """The periods in which rows fall."""

    column: str
    """The column of times that they come from."""
    numbers: Mapping[str, Array]
    """Each row's period, by the kind of period: one of `PERIODS`, or `BACKTEST`."""


def period_numbers(days: Array, period: str) -> Array:
    """Number the day, week or month of each row, given its day as counted from 1970."""
    if period == "month":
        return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    return (days + _THURSDAY) // 7 if period == "week" else days


def budget_periods(goal: Goal, periods: RowPeriods | None) -> Array | None:
    """Return each row's period under a budget, or None if all the rows share one budget."""
    numbers = None if periods is None else periods.numbers.get(goal.period or BACKTEST)
    if goal.period and numbers is None:
        raise InputError(
            f"The goal {goal} needs the date of each row, and these rows have none. Give a table "
            "with a column of dates, and name it with --time."
        )
    return numbers


def best_rows(merit: Array, rows: int, periods: Array | None = None) -> Array:
    """Mark the `rows` highest values, in all or in each period. The earlier rows win a tie."""
    if periods is not None:
        order = np.lexsort((-merit, periods))
        taken = np.empty(len(merit), bool)
        taken[order] = np.arange(len(merit)) - periods[order].searchsorted(periods[order]) < rows
        return taken
    if not 0 < rows < len(merit):
        return np.full(len(merit), rows > 0)
    least = np.partition(merit, -rows)[-rows]
    taken = merit > least
    taken[np.flatnonzero(merit == least)[: rows - taken.sum()]] = True
    return taken


def budget_notices(
    goal: Goal, merit: Array, flagged: Array, periods: Array | None
) -> Iterator[Notice]:
    """Warn if a budget flags every row, parts tied rows, or is spent whole on a short period."""
    places = np.zeros(len(merit), np.intp)
    if periods is not None:
        places = np.unique(periods, return_inverse=True)[1]
    sizes = np.bincount(places)
    if flagged.all():
        where = "there are only" if len(sizes) == 1 else "no period has more than"
        yield Notice(
            Code.FLAGS_ALL, f"The goal {goal} flags every row, as {where} {sizes.max():,}."
        )
        return
    least = np.full(len(sizes), np.inf)
    np.minimum.at(least, places[flagged], merit[flagged])
    is_last = merit == least[places]
    if left := int((is_last & ~flagged).sum()):
        tied = int((is_last & np.isin(places, places[is_last & ~flagged])).sum())
        message = (
            f"{tied:,} rows tie for the last places of {goal}, and the first {tied - left:,} of "
            "them in the table were taken. If the table is sorted by anything that bears on the "
            "target, shuffle it."
        )
        yield Notice(Code.BUDGET_TIES, message, count=left)
    # A table can cut only its first and last periods short, and among many they hardly matter.
    short = int((sizes < sizes.max() / 2).sum())
    if goal.period and 0 < short <= 2 and len(sizes) <= 10 * short:
        message = (
            f"Of the {len(sizes)} {goal.period}s of these rows, {short} had under half as many "
            f"rows as the fullest, and yet the whole budget. If the table cuts a {goal.period} "
            f"short, whole {goal.period}s will give higher precision and lower recall."
        )
        yield Notice(Code.SHORT_PERIOD, message, count=short)
