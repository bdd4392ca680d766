"""Which class or level a person means, however they spell it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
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
    """What spellings that differ only in case, spacing or a final full stop have in common."""
    plain = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return _GAPS.sub(" ", plain).strip() or plain


def _quantity(text: str) -> Decimal | None:
    """What 7, 7.0 and 007 have in common, and true, yes and 1."""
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
    def _indexes(self) -> list[tuple[Callable[[str], Hashable], dict[Hashable, list[str]]]]:
        indexes = []
        keys: tuple[Callable[[str], Hashable], ...] = (fold, _quantity)
        for key in keys:
            index = defaultdict(list)
            for level in self._levels:
                index[key(level)].append(level)
            index.pop(None, None)
            indexes.append((key, dict(index)))
        return indexes

    def match(self, text: str) -> str | None:
        for exact in (text, tidy(text)):
            if exact in self._levels:
                return exact
        for key, index in self._indexes:
            if len(found := index.get(key(text), [])) == 1:
                return found[0]
        return None


def label_text(label: Any) -> str:
    return str(label).lower() if isinstance(label, bool | np.bool_) else str(label)


def find_label(given: Any, classes: Sequence[Any]) -> int | None:
    """The index of the class that `given` names, or None. An equal value always wins."""
    if given in classes:
        return classes.index(given)
    texts = [label_text(label) for label in classes]
    found = LevelMatcher(texts).match(label_text(given))
    return None if found is None else texts.index(found)


def match_label(given: Any, classes: Sequence[Any], flag: str = "--positive") -> int:
    """Like `find_label`, but raises an `InputError` that names `flag` if there is none."""
    index = find_label(given, classes)
    if index is None:
        raise InputError(
            f"{flag} {quote(given)} is not one of the classes. "
            f"Choose from {quote_some(classes, 20)}."
        )
    return index
