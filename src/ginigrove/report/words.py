"""How numbers are written, and the few facts about a result that every section needs."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ginigrove.evaluation.results import Performance, WeightedCounts
from ginigrove.runtime.spelling import Label

Item = TypeVar("Item")

_CALENDARS = (
    "january february march april may june july august september october november december",
    "monday tuesday wednesday thursday friday saturday sunday",
)


def amount(value: float) -> str:
    """Write a count, a sum of weights or a cost. report.js writes them alike."""
    if math.isnan(value):
        return "undefined"
    return f"{value:.3g}" if abs(value) < 100 else f"{math.floor(value + 0.5):,}"


def p_value(p: float) -> str:
    return "p<0.001" if p < 0.001 else f"p={p:.3f}"


def percent(share: float | None) -> str:
    """Write a share, but never as 0% or 100% unless it is so."""
    if share is None or math.isnan(share):
        return "undefined"
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"


def number(value: float, sign: str = "") -> str:
    decimals = 3 if abs(value) < 100 else 1 if abs(value) < 1000 else 0
    return "undefined" if math.isnan(value) else f"{value:{sign}z,.{decimals}f}"


def tallies(evaluation: Performance) -> Performance | WeightedCounts:
    """Return the weighted counts if there are any, or else the evaluation with its own counts."""
    return evaluation.weighted or evaluation


def other_label(evaluation: Performance) -> Label:
    return next(label for label in evaluation.labels if label != evaluation.positive)


def has_only_flags(evaluation: Performance) -> bool:
    """Whether only the flagged rows have labels, so that no count of missed cases is true."""
    return evaluation.confusion is not None and math.isnan(evaluation.metrics["accuracy"].value)


def face_value(evaluation: Performance) -> str:
    """Return the label for figures that are counted on the rows that chose the threshold."""
    return ", at face value" if evaluation.corrected else ""


def in_calendar_order(items: Sequence[Item], label: Callable[[Item], str]) -> list[Item]:
    """Sort the items if their labels name months or weekdays. Otherwise keep their order."""
    # A label in brackets, such as "(missing)", is no level of the column, and goes last.
    labels = [text for text in map(label, items) if not text.startswith("(")]
    for calendar in _CALENDARS:
        places = {text: _place_in(calendar.split(), text) for text in labels}
        if labels and all(places.values()):
            return sorted(items, key=lambda item: places.get(label(item), math.inf))
    return list(items)


def _place_in(names: list[str], text: str) -> int:
    """Return the place from 1 of a name such as "Sept." or "9월", or 0 if it has none."""
    if numbered := re.fullmatch(r"(\d\d?) ?[월月]", text):
        return int(numbered[1])
    start = text.strip(". ").casefold()
    matching = (place for place, own in enumerate(names, 1) if own.startswith(start))
    return next(matching, 0) if len(start) >= 3 else 0


def ranked_counts(classes: Iterable[str], counts: Iterable[int], few: int) -> list[tuple[str, int]]:
    """Pair each class with its count. Beyond `few`, rank them and leave out the empty ones."""
    if len(pairs := list(zip(classes, counts, strict=True))) <= few:
        return pairs
    return sorted((pair for pair in pairs if pair[1]), key=lambda pair: -pair[1])


def or_missing(rule: str | None, takes_missing: bool) -> str | None:
    """Return "or missing" for a tree's rule that also takes rows with no value, or else None."""
    return "or missing" if takes_missing and not str(rule).endswith(" is missing") else None
