"""The logistic learner's equation, with all that a reader needs to work out a risk by hand."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class OddsRatio:
    """How many times as high the odds are at one `value` as at another, before calibration."""

    value: str
    against: str
    ratios: tuple[float, ...]
    """There is one for each of the equation's `classes`."""


@dataclass(frozen=True)
class Term:
    """What one feature adds to the log odds. An average row has 0.

    A number's term runs straight between its `values`, and is flat beyond them.
    """

    column: str
    name: str
    """The column's name with its unit, or with the part of a date."""
    kind: Literal["number", "date", "category"]
    values: tuple[float, ...]
    """A number's knots, a date's days from 1970, or the numbers of a category's levels."""
    labels: tuple[str, ...]
    log_odds: tuple[tuple[float, ...], ...]
    """The terms, as classes by values."""
    missing: tuple[float, ...]
    """Each class's term for a missing cell, or for a level that is not listed."""
    odds_ratios: tuple[OddsRatio, ...]


@dataclass(frozen=True)
class Equation:
    classes: tuple[str, ...]
    """The classes that have a sum: the positive one of two, or else all."""
    intercepts: tuple[float, ...]
    terms: tuple[Term, ...]
    """They follow the importance of their columns."""
    calibration: dict[str, float | tuple[float, ...]]
    """The `a`, `b` and `c` of a positive class, the `power` and `offsets` of many classes, and
    the `padding` of both."""
    is_complete: bool
    """It is false if the words of a text add to the sum as well."""
