"""What rows bring besides features and classes: weights, costs, subgroups and periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.budgets import RowPeriods, period_numbers
from ginigrove.evaluation.goals import PERIODS, Goal
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote

if TYPE_CHECKING:
    from ginigrove.tables.names import ColumnFinder
    from ginigrove.tables.table import Table


class Levels(NamedTuple):
    """The levels of one column, in order, and each row's index into them."""

    labels: Sequence[str]
    codes: NDArray[np.integer[Any]]

    def take(self, rows: Any) -> "Levels":
        """Return the levels of these rows, and drop any level that none of the rows has."""
        present, codes = np.unique(self.codes[rows], return_inverse=True)
        return Levels([self.labels[code] for code in present], codes)


@dataclass(frozen=True, eq=False)
class Metadata:
    """The rows' weights, costs, subgroups and periods, under the keywords of `evaluate_arrays`."""

    weights: NDArray[np.float64] | None = None
    cost_columns: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """The cost columns, by the names that the goal gives them."""
    by: Mapping[str, Levels] = field(default_factory=dict)
    periods: RowPeriods | None = None

    def take(self, rows: Any) -> "Metadata":
        if (periods := self.periods) is not None:
            numbers = {kind: own[rows] for kind, own in periods.numbers.items()}
            periods = periods._replace(numbers=numbers)
        return Metadata(
            None if self.weights is None else self.weights[rows],
            {name: values[rows] for name, values in self.cost_columns.items()},
            {name: levels.take(rows) for name, levels in self.by.items()},
            periods,
        )


@dataclass(frozen=True)
class MetadataColumns:
    """The columns that --weight, the goal's costs and --by name."""

    weight: str | None = None
    goal: Goal | None = None
    by: tuple[str, ...] = ()

    @property
    def costs(self) -> tuple[str, ...]:
        return () if self.goal is None else self.goal.columns

    @property
    def names(self) -> list[str]:
        return [str(name) for name in (self.weight, *self.costs, *self.by) if name is not None]

    def read(self, table: "Table", finder: "ColumnFinder | None" = None) -> Metadata:
        """Read the weights, costs and subgroups. A `finder` records names that matched loosely."""
        from ginigrove.tables.columns.roles import read_amounts, read_subgroups

        find, weights = (finder or table.finder()).find, None
        if self.weight is not None:
            weights = read_amounts(table, column := find(self.weight, "--weight"), "weight")
            if not weights.any():
                raise InputError(f"Every weight in {quote(column)} is 0. Give --weight another.")
        costs = {name: read_amounts(table, find(name, "the goal"), "cost") for name in self.costs}
        columns = [find(name, "--by") for name in self.by]
        by = {column: Levels(*read_subgroups(table, column)) for column in columns}
        return Metadata(weights, costs, by)


def calendar_periods(table: "Table", column: str) -> RowPeriods:
    """Read each row's day, week and month from a column of dates."""
    from ginigrove.tables.columns.roles import read_days

    days = read_days(table, column)
    return RowPeriods(column, {period: period_numbers(days, period) for period in PERIODS})
