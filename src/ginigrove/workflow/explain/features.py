"""The forest's features and their values, in the user's names and units."""

import math
from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.encoding import Encoding
from ginigrove.tables.columns.schema import Column, Schema

Kind = Literal["number", "date", "category"]

_DIGITS = 7
_EPOCH = datetime(1970, 1, 1)
_NAMED_PARTS = {
    "month": "January February March April May June July August September October November "
    "December",
    "weekday": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
}


@dataclass(frozen=True, eq=False)
class Feature:
    """One column of the forest's matrix."""

    column: Column
    part: str | None
    levels: list[Any]
    large_integers: NDArray[Any] | None
    hidden: Container[str] = ()
    """The levels that a rule counts but does not name."""

    @property
    def name(self) -> str:
        if self.column.kind == "text":
            return f"{self.column.name} (length)"
        is_whole = self.part in (None, "date")
        return self.column.name if is_whole else f"{self.column.name} ({self.part})"

    @property
    def title(self) -> str:
        return f"{self.name} ({self.column.unit})" if self.column.unit else self.name

    @property
    def kind(self) -> Kind:
        """How a chart should draw the feature's values: as a category, a date or a number."""
        if self.levels or self.part in _NAMED_PARTS:
            return "category"
        return "date" if self.part == "date" else "number"

    def value(self, cell: float) -> float:
        return float(cell if self.large_integers is None else self.large_integers[int(cell)])

    def text(self, cell: float) -> str:
        """A cell of the matrix as the user would write it."""
        if self.levels:
            return str(self.levels[int(cell)])
        if self.part in _NAMED_PARTS:
            return _NAMED_PARTS[self.part].split()[int(cell) - 1]
        if self.part == "date":
            return self._moment(cell)
        if self.large_integers is not None:
            return self._with_unit(str(self.large_integers[int(cell)]))
        return self._with_unit(number_text(cell))

    def cut_text(self, threshold: float) -> str:
        """Write the highest value that a split at `threshold` sends left."""
        if self.large_integers is not None:
            below, above = self.large_integers[int(threshold) :][:2].tolist()
            return self._with_unit(str((below + above) // 2))
        is_whole = self.part is not None and not (self.part == "date" and self.has_times)
        return self.text(math.floor(threshold) if is_whole else threshold)

    @property
    def has_times(self) -> bool:
        return "hour" in self.column.parts

    def _moment(self, days: float) -> str:
        try:
            # Half a millisecond keeps a whole second from being rounded down by the division.
            moment = _EPOCH + timedelta(days, milliseconds=0.5)
        except OverflowError:
            return f"{number_text(days)} days from 1970"
        return moment.isoformat(" ", "seconds") if self.has_times else moment.date().isoformat()

    def _with_unit(self, number: str) -> str:
        return f"{number} {self.column.unit}" if self.column.unit else number


def features_of(schema: Schema, encoding: Encoding) -> list[Feature]:
    parts = [(column, part) for column in schema.used for part in column.parts or [None]]
    return [
        Feature(column, part, encoding.levels.get(index, []), encoding.large_integers.get(index))
        for index, (column, part) in enumerate(parts)
    ]


def column_numbers(schema: Schema) -> NDArray[np.int32]:
    """Return, for each feature, the place of its column among the columns in use."""
    sizes = [len(column.parts) or 1 for column in schema.used]
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def number_text(value: float) -> str:
    """Write seven digits, or more if needed to tell whole numbers from the cuts between them."""
    whole_digits = len(f"{abs(value):.0f}")
    return f"{value + 0.0:.{min(max(_DIGITS, whole_digits + 2), 17)}g}"
