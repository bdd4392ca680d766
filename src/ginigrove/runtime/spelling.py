"""Which class or level a person means, however they spell it."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

import numpy as np

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote, quote_some

Label = str | int | float | bool

TRUTH = {"true": True, "false": False, "yes": True, "no": False}

_INVISIBLE = re.compile("[\x00\u200b\u2060\ufeff]")
_GAPS = re.compile(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])|(?<=[^\W\d])\.$")


def tidy(text: str) -> str:
    """`text` without outer space or invisible characters, its accents composed."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()


def fold(text: str) -> str:
    """`text` in lower case, with single spaces between its words and no final full stop."""
    plain = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return _GAPS.sub(" ", plain).strip() or plain


def _quantity(text: str) -> Decimal | None:
    """The value of a text, if it has one: 7 for `7.0` and `007`, and 1 for `true` and `yes`."""
    key = fold(text)
    if key in TRUTH:
        return Decimal(TRUTH[key])
    try:
        number = Decimal(key.replace(",", ".") if len(key.partition(",")[2]) < 3 else key)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


class LevelMatcher:
    """Finds the known level for a text: exactly, else by spelling, else by value."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._levels = frozenset(levels)

    @cached_property
    def _index(self) -> dict[str | Decimal | None, str | None]:
        """The level for each folded spelling and each value; None where several share it."""
        index: dict[str | Decimal | None, str | None] = {}
        for level in self._levels:
            for key in (fold(level), _quantity(level)):
                index[key] = None if key in index else level
        return index | {None: None}

    def match(self, text: str) -> str | None:
        for exact in (text, tidy(text)):
            if exact in self._levels:
                return exact
        return self._index.get(fold(text)) or self._index.get(_quantity(text))


def label_text(label: Any) -> str:
    return str(label).lower() if isinstance(label, bool | np.bool_) else str(label)


def find_label(given: Any, classes: Sequence[Any]) -> int | None:
    """The index of the class that `given` names, or None. An equal value always wins."""
    if given in classes:
        return classes.index(given)
    texts = [label_text(label) for label in classes]
    if (found := LevelMatcher(texts).match(label_text(given))) is not None:
        return texts.index(found)
    # Of `High Risk` and `high_risk`, or `1` and `01`, case and a final .0 alone may leave one.
    *keys, key = (text.strip().casefold().removesuffix(".0") for text in [*texts, str(given)])
    return keys.index(key) if keys.count(key) == 1 else None


def match_label(given: Any, classes: Sequence[Any], flag: str = "--positive") -> int:
    """Like `find_label`, but raises an `InputError` that names `flag` if there is none."""
    index = find_label(given, classes)
    if index is None:
        raise InputError(
            f"{flag} {quote(given)} is not one of the classes. "
            f"Choose from {quote_some(classes, 20)}."
        )
    return index
