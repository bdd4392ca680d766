"""Which class or level a person means, however they spell it."""

import ast
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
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
_SURROGATE = re.compile("[\ud800-\udfff]")
_BYTES_LITERAL = re.compile(r"""b(['"]).*\1""")


def whole_characters(text: str) -> str:
    """Replace each half of a surrogate pair, such as a cut emoji leaves in JSON, with U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def bytes_text(cell: bytes) -> str:
    """Decode a cell of bytes as UTF-8, and write any invalid byte as a backslash escape."""
    return cell.decode(errors="backslashreplace")


def tidy(text: str) -> str:
    """Return the text without outer space or invisible characters, and with accents composed."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()


def fold(text: str) -> str:
    """Return the text in lower case, with single spaces between words and no final full stop."""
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
    def _decoded(self) -> dict[str, str]:
        """The levels that formats 1 and 2 store as literals such as `b'bad'`, by their text."""
        decoded = {}
        for level in filter(_BYTES_LITERAL.fullmatch, self._levels):
            with suppress(ValueError, SyntaxError, AttributeError):
                decoded[bytes_text(ast.literal_eval(level))] = level
        return decoded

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
        if text in self._decoded:
            return self._decoded[text]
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
    """Return the index of the class that `given` names, or raise an `InputError` about `flag`."""
    index = find_label(given, classes)
    if index is None:
        raise InputError(
            f"{flag} {quote(given)} is not one of the classes. "
            f"Choose from {quote_some(classes, 20)}."
        )
    return index
