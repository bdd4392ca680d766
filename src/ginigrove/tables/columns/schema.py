"""What each column means, as stored in a model."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import polars as pl

from ginigrove.runtime.errors import InputError
from ginigrove.tables.columns.dates import PARTS
from ginigrove.tables.columns.drift import Profile
from ginigrove.tables.names import unused_name

Item = TypeVar("Item")

_CONVENTIONS = {
    "number": (None, ".", ","),
    "date": (None, "dmy", "mdy", "ymd"),
    "category": (None,),
    "ignored": (None,),
}


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    """`number`, `category`, `date` or `ignored`."""
    levels: tuple[str, ...] = ()
    """A category's levels, sorted."""
    parts: tuple[str, ...] = ()
    """The features made from a date."""
    large: bool = False
    """Whether it holds whole numbers too large for float64, and so stays Int64."""
    unit: str | None = None
    convention: str | None = None
    """The decimal mark or date order of the training file, for cells that could be either."""
    profile: Profile | None = None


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
    def origins(self) -> dict[str, str]:
        """The user's column behind each feature, in the order of the features."""
        taken = {column.name for column in self.columns}
        origins = {}
        for column in self.used:
            derived = [unused_name(f"{column.name} ({part})", taken) for part in column.parts]
            origins.update(dict.fromkeys(derived or [column.name], column.name))
        return origins

    def features(self, typed: list[pl.Series]) -> pl.DataFrame:
        """The feature frame, from one typed series for each used column."""
        features = []
        for column, values in zip(self.used, typed, strict=True):
            features += [PARTS[part](values).cast(pl.Float64) for part in column.parts] or [values]
        return pl.DataFrame(dict(zip(self.origins, features, strict=True)))

    def to_dict(self) -> dict[str, Any]:
        return {"columns": list(map(_column_to_dict, self.columns)), "missing": list(self.missing)}

    @classmethod
    def from_dict(cls, stored: Any) -> "Schema":
        try:
            columns = tuple(map(_column_from_dict, _items(stored["columns"], dict)))
            schema = cls(columns, _items(stored["missing"], str))
            _require(len(schema.kinds) == len(columns) and bool(schema.used), "its columns")
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                "The model's description of its columns is damaged. Train it again."
            ) from error
        return schema


def _column_to_dict(column: Column) -> dict[str, Any]:
    stored = {key: value for key, value in vars(column).items() if value or key == "name"}
    if column.profile:
        del stored["profile"]
        stored |= vars(column.profile)
    return {key: list(value) if type(value) is tuple else value for key, value in stored.items()}


def _column_from_dict(stored: dict[str, Any]) -> Column:
    name, kind = _items([stored["name"], stored["kind"]], str)
    levels, parts = (_items(stored.get(key, []), str) for key in ("levels", "parts"))
    large, unit, convention = (stored.get(key) for key in ("large", "unit", "convention"))
    _require(convention in _CONVENTIONS[kind], "convention")
    _require(bool(levels) == (kind == "category") and _ascends(levels), "levels")
    _require(bool(parts) == (kind == "date") and set(parts) <= set(PARTS), "parts")
    _require(large is None or (large is True and kind == "number"), "large")
    _require(unit is None or isinstance(unit, str), "unit")
    profile = None
    if kind != "ignored":
        cuts = tuple(map(float, _items(stored["cuts"], float, int)))
        counts = _items(stored["counts"], int)
        _require(all(map(math.isfinite, cuts)) and list(cuts) == sorted(cuts), "cuts")
        _require(len(counts) == len(cuts) + 2, "counts")
        _require(min(counts) >= 0 and 0 < sum(counts) < 2**62, "counts")
        profile = Profile(cuts, counts)
    return Column(name, kind, levels, parts, bool(large), unit, convention, profile)


def _items(stored: Any, kind: type[Item], *also: type) -> tuple[Item, ...]:
    _require(type(stored) is list and all(type(item) in (kind, *also) for item in stored), "list")
    return tuple(stored)


def _ascends(levels: tuple[str, ...]) -> bool:
    return all(low < high for low, high in itertools.pairwise(levels))


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"malformed {what}")
