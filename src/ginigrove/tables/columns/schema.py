"""What each column means, as stored in a model. Loading a model needs it, so it uses no Polars."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import msgspec

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import tidy
from ginigrove.tables.names import unused_name
from ginigrove.tables.options import EarlierReadOptions, ReadOptions

Kind = Literal["number", "category", "date", "text", "ignored"]
DatePart = Literal["date", "month", "day", "weekday", "hour"]

_CONVENTIONS = {"number": (".", ","), "date": ("dmy", "mdy", "ymd")}
MOST_DECIMALS = 6
REVISION = 1
"""The revision of the rules by which the files of a new model are read."""


@dataclass(frozen=True)
class Profile:
    """A histogram of a column's training values. The last count is of missing cells.

    For numbers, `cuts` ascend from the least value to the greatest, both rounded outward, and the
    outer bins lie beyond them. For a category, they are the codes of the commonest levels, with one
    bin for the rest. Dates have no cuts, since new rows are expected to be later.
    """

    cuts: tuple[float, ...]
    counts: tuple[int, ...]
    positives: tuple[int, ...] = ()
    """The part of each count that is of the positive class, where that is known."""
    common: tuple[int, ...] | None = None
    """The codes of the levels that are not rare. Formats 1 and 2 do not record them."""
    decimals: int | None = None
    """The decimal places that a number is written with, if they are few and were recorded."""
    earliest: float | None = None
    """The day, counted from 1970, on which the month of a date's earliest value began."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    """A category's levels, sorted."""
    parts: tuple[DatePart, ...] = ()
    """The features made from a date."""
    large: bool = False
    """Whether the column holds whole numbers too large for float64, and so stays Int64."""
    unit: str | None = None
    convention: str | None = None
    """The decimal mark or date order of the training file, for cells that could be either."""
    profile: Profile | None = None
    years: tuple[int, int] | None = None
    """A date's first and last year in training, which give two-digit years their century."""
    revision: int = 0
    """The revision of the rules by which the column's cells are read.

    Models of formats 1 and 2 have 0. They were trained with limits such as `<0.01` and the rarer
    spellings of dates as missing, and keep that.
    """


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    missing: tuple[str, ...] = ()
    """The user's own missing markers, which hold for later files too."""

    @property
    def kinds(self) -> dict[str, str]:
        return {column.name: column.kind for column in self.columns}

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "ignored"]

    @property
    def required(self) -> list[str]:
        """The columns that a later table must have."""
        return [column.name for column in self.used]

    @cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """Those of the `missing` markers that are numbers, such as -999."""
        numbers = []
        for marker in self.missing:
            with suppress(ValueError):
                numbers.append(float(marker))
        return tuple(numbers)

    @cached_property
    def origins(self) -> dict[str, str]:
        """The user's column behind each feature, in the order of the features."""
        taken = {column.name for column in self.columns}
        origins = {}
        for column in self.used:
            derived = [unused_name(f"{column.name} ({part})", taken) for part in column.parts]
            origins.update(dict.fromkeys(derived or [column.name], column.name))
        return origins

    def reading(self, options: ReadOptions) -> ReadOptions:
        """The options under which the files of this schema's model are read."""
        is_earlier = not any(column.revision for column in self.columns)
        return EarlierReadOptions(**vars(options)) if is_earlier else options

    def to_dict(self) -> dict[str, Any]:
        """The stored form: a column has its profile's keys, and none of its own that are unset."""
        stored = msgspec.json.decode(msgspec.json.encode(self))
        for index, column in enumerate(stored["columns"]):
            profile = {k: v for k, v in (column.pop("profile") or {}).items() if v is not None}
            stored["columns"][index] = {key: item for key, item in column.items() if item} | profile
        return stored

    @classmethod
    def from_dict(cls, stored: Any) -> "Schema":
        damaged = InputError("The model's description of its columns is damaged. Train it again.")
        try:
            columns = [c | {"profile": c if "cuts" in c else None} for c in stored["columns"]]
            schema = msgspec.convert({"columns": columns, "missing": stored["missing"]}, cls)
        except (KeyError, TypeError, msgspec.ValidationError) as error:
            raise damaged from error
        if (
            len(schema.kinds) < len(columns)
            or not schema.used
            or not all(map(_is_valid, schema.columns))
        ):
            raise damaged
        return schema


def text_cell(cell: str | None) -> str | None:
    """A cell of free text with single spaces, which has one length however it was saved."""
    return " ".join(tidy(cell or "").split()) or None


def _is_valid(column: Column) -> bool:
    """Whether a column's fields agree with each other. msgspec has checked their types."""
    if column.profile is None:
        return column == Column(column.name, "ignored")
    cuts, counts = column.profile.cuts, column.profile.counts
    return (
        column.convention in (None, *_CONVENTIONS.get(column.kind, ()))
        and bool(column.levels) == (column.kind == "category")
        and bool(column.parts) == (column.kind == "date")
        and (column.kind == "number" or not column.large)
        and 0 <= column.revision <= REVISION
        and (not column.years or 1900 < column.years[0] <= column.years[1] < 2099)
        and list(column.levels) == sorted(set(column.levels))
        and list(cuts) == sorted(filter(math.isfinite, cuts))
        and len(counts) == len(cuts) + 2
        and all(0 <= code < len(column.levels) for code in column.profile.common or ())
        and (not column.levels or all(0 <= code < len(column.levels) for code in cuts))
        and 0 <= (column.profile.decimals or 0) <= MOST_DECIMALS
        and abs(column.profile.earliest or 0) < 1e7
        and min(counts) >= 0
        and len(positives := column.profile.positives) in (0, len(counts))
        and all(0 <= part <= count for part, count in zip(positives, counts, strict=False))
        and 0 < sum(counts) < 2**62
    )
