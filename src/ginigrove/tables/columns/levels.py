"""Matching texts to a fixed list of levels: those of a category, or the classes of a target."""

import re
from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.spelling import fold, tidy
from ginigrove.runtime.text import quote
from ginigrove.tables.columns.schema import text_cell
from ginigrove.tables.text import SURE_MARKERS, as_text, is_marker

_DOUBLED_LETTERS = re.compile(r"(?:([a-z])[/|]?\1++ ?){1,8}")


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
    for key in _case_sensitive(groups):
        groups |= {plain: {plain: count} for plain, count in groups.pop(key).items()}
        keys |= {text: tidy(text) for text in keys if keys[text] == key}
    chosen = {key: max(sorted(group), key=group.__getitem__) for key, group in groups.items()}
    if not verbatim and set(chosen) - {"na"} <= {"true", "false"} and set(chosen) != {"na"}:
        # Every program spells truth its own way.
        chosen = {key: key for key in chosen if key != "na"}
    return {text: chosen[key] for text, key in keys.items() if key in chosen}


def _case_sensitive(groups: Mapping[str, Mapping[str, int]]) -> list[str]:
    """The groups whose spellings are levels of their own, as the genotypes AA, Aa and aa are.

    Repeated letters are no word, so `Aa` is not `AA` with another capital.
    """
    doubled = [key for key in groups if _DOUBLED_LETTERS.fullmatch(key)]
    mixed = any(text not in (text.upper(), text.lower()) for key in doubled for text in groups[key])
    return doubled if 2 * len(doubled) >= len(groups) and (mixed or len(groups) == 1) else []


def free_text(cells: pl.Series) -> pl.Series:
    """Tidy each cell with `text_cell`, and make it null if it surely marks a missing value."""
    texts = map(text_cell, as_text(cells).to_list())
    kept = [None if (text or "").lower() in SURE_MARKERS else text for text in texts]
    return pl.Series(cells.name, kept, pl.String)


def measured(values: pl.Series) -> pl.Series:
    """A typed column as the trees see it: free text becomes its number of characters."""
    return values.str.len_chars().cast(pl.Float64) if values.dtype == pl.String else values


def respelled(mapping: Mapping[str, str]) -> dict[str, str]:
    """Return the spellings that differ from their level once tidied, except for true and false."""
    return {
        tidy(text): level
        for text, level in sorted(mapping.items())
        if tidy(text) != level and fold(level) not in ("true", "false")
    }


def spelling_notices(column: str, changes: Mapping[str, str], merged: bool = False) -> list[Notice]:
    """Warn of texts that were read as another spelling. If `merged`, say how to keep them apart."""
    if not changes:
        return []
    shown = ", ".join(f"{quote(old)} as {quote(new)}" for old, new in list(changes.items())[:3])
    more = f" and {len(changes) - 3:,} more like them" if len(changes) > 3 else ""
    message = f"In {quote(column)}, read {shown}{more}."
    if merged:
        message += f" To keep them apart, give --category {quote(column)}."
    return [Notice(Code.MATCHED_SPELLING, message, column, len(changes))]
