"""Text to a fixed list of levels, whether those of a category or the classes of a target."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from ginigrove.runtime.errors import Notice
from ginigrove.runtime.spelling import fold, tidy
from ginigrove.runtime.text import quote
from ginigrove.tables.text import SURE_MARKERS, is_marker

_SAMPLE_ROWS = 5_000


class CodedSpellings(NamedTuple):
    """A text column as its distinct spellings and an index into them for each row."""

    spellings: pl.Series
    codes: pl.Series
    counts: pl.Series

    def counted(self) -> dict[str, int]:
        return dict(zip(self.spellings.to_list(), self.counts.to_list(), strict=True))

    def mapped(self, mapping: Mapping[str, object], dtype: pl.DataType) -> pl.Series:
        """Each row's value under `mapping`, or null where it has none."""
        values = pl.Series([mapping.get(text) for text in self.spellings], dtype=dtype)
        return values.gather(self.codes).alias(self.codes.name)


def code_spellings(texts: pl.Series) -> CodedSpellings:
    # Looking rows up among the spellings of a sample takes half the time of grouping them all.
    spellings = texts.gather_every(len(texts) // _SAMPLE_ROWS + 1).drop_nulls().unique()
    codes = texts.cast(pl.Enum(spellings), strict=False).to_physical().cast(pl.UInt32).rechunk()
    if codes.null_count() > texts.null_count():
        missed = (codes.is_null() & texts.is_not_null()).arg_true()
        rest = texts.gather(missed)
        codes.scatter(missed, rest.rank("dense") + (len(spellings) - 1))
        spellings = pl.concat([spellings, rest.unique().sort()])
    counts = np.bincount(codes.drop_nulls().to_numpy(), minlength=len(spellings))
    return CodedSpellings(spellings, codes, pl.Series(counts))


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
