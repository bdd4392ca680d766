"""Text to a fixed list of levels, whether those of a category or the classes of a target."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property

import polars as pl

from ginigrove.runtime.errors import Notice
from ginigrove.tables.text import SURE_MARKERS, TRUTH, fold, is_marker, quote, tidy


def count_spellings(texts: pl.Series) -> dict[str, int]:
    counts = texts.alias("text").value_counts(name="rows").drop_nulls()
    return dict(counts.iter_rows())


def merge_spellings(counts: Mapping[str, int], verbatim: bool = False) -> dict[str, str]:
    """Map each spelling that is not missing to the commonest one like it.

    With `verbatim`, only outer space is disregarded and only a blank is missing.
    """
    groups: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    keys = {}
    for text, count in counts.items():
        plain = tidy(text)
        if plain and (verbatim or not is_marker(plain, SURE_MARKERS)):
            keys[text] = plain if verbatim else fold(plain)
            groups[keys[text]][plain] += count
    chosen = {key: max(sorted(group), key=group.__getitem__) for key, group in groups.items()}
    if not verbatim and set(chosen) - {"na"} <= {"true", "false"} and set(chosen) != {"na"}:
        # Every program spells truth its own way.
        chosen = {key: key for key in chosen if key != "na"}
    return {text: chosen[key] for text, key in keys.items() if key in chosen}


def respelled(mapping: Mapping[str, str]) -> dict[str, str]:
    """The part of a mapping that is worth telling the user about."""
    return {
        tidy(text): level
        for text, level in sorted(mapping.items())
        if tidy(text) != level and fold(level) not in ("true", "false")
    }


def spelling_notices(column: str, changes: Mapping[str, str]) -> list[Notice]:
    if not changes:
        return []
    shown = ", ".join(f"{quote(old)} as {quote(new)}" for old, new in list(changes.items())[:3])
    more = f" and {len(changes) - 3:,} more like them" if len(changes) > 3 else ""
    message = f"In {quote(column)}, read {shown}{more}."
    return [Notice("matched_spelling", message, column, len(changes))]


def to_enum(texts: pl.Series, mapping: Mapping[str, str], levels: Sequence[str]) -> pl.Series:
    """Each text's level, or null if `mapping` lacks it."""
    dtype = pl.Enum(levels)
    if all(text == level for text, level in mapping.items()):
        return texts.cast(dtype, strict=False)
    return texts.replace_strict(dict(mapping), default=None, return_dtype=pl.String).cast(dtype)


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
