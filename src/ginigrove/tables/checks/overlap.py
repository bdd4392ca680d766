"""The warnings for rows to test on or to predict that are also training rows."""

import zlib

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted, quote

Digests = NDArray[np.uint32]

FEWEST_SEEN = 5
# How far the share of rows seen in training may exceed that of repeats within training: by as much
# again, within these limits. Where rows often repeat, a small shift can make them repeat more.
_EXCESS_ALLOWED = (0.02, 0.1)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def row_digests(features: pl.DataFrame) -> Digests:
    """Hash each row to 32 bits, and sort the hashes.

    A model file keeps them, so Polars' own hash will not do.
    """
    state = np.zeros(features.height, np.uint64)
    for cells in features:
        numbers = _checksums(cells) if cells.dtype == pl.String else cells.to_physical()
        # Adding zero turns -0.0 into 0.0, and `fmin` turns NaN into infinity.
        values = np.add(numbers.to_numpy(), 0.0, dtype=np.float64)
        state ^= np.fmin(values, np.inf, out=values).view(np.uint64)
        for _ in range(2):
            state ^= state >> _HALF
            state *= _MULTIPLIER
    return np.sort((state >> _HALF).astype(np.uint32))


def _checksums(texts: pl.Series) -> pl.Series:
    return pl.Series([text and zlib.crc32(text.encode()) for text in texts], dtype=pl.Float64)


def count_seen(trained: Digests, features: pl.DataFrame) -> int:
    """The number of these rows that equal a training row."""
    digests = row_digests(features)
    nearest = np.minimum(np.searchsorted(trained, digests), len(trained) - 1)
    return int(np.count_nonzero(trained[nearest] == digests))


def seen_rows(trained: Digests, features: pl.DataFrame, remedy: str) -> list[Notice]:
    """A warning if more of these rows are training rows than chance repeats explain."""
    return tested_again(trained, count_seen(trained, features), features.height, remedy)


def tested_again(trained: Digests, seen: int, rows: int, remedy: str) -> list[Notice]:
    """Warn as `seen_rows` does, where `count_seen` has found `seen` of the `rows`."""
    if not _is_beyond_chance(trained, seen, rows):
        return []
    message = (
        f"{seen:,} of the {rows:,} rows to test on are also training rows, which flatters "
        f"the figures. {remedy}"
    )
    return [Notice(Code.DUPLICATES, message, count=seen)]


def predicted_again(trained: Digests, seen: int, rows: int) -> list[Notice]:
    """Warn if `predict` was given training rows: `count_seen` found `seen` of the `rows`."""
    if not _is_beyond_chance(trained, seen, rows):
        return []
    message = (
        f"{seen:,} of the {rows:,} rows are training rows. The model has seen their classes, so "
        "their probabilities can be surer than those of new rows. For the figures to expect, see "
        "`ginigrove show`."
    )
    return [Notice(Code.TRAINING_ROWS, message, count=seen)]


def _is_beyond_chance(trained: Digests, seen: int, rows: int) -> bool:
    if seen < FEWEST_SEEN:
        return False
    by_chance = 1 - np.count_nonzero(np.unique(trained, return_counts=True)[1] == 1) / len(trained)
    noise = 3 * np.sqrt(by_chance * (1 - by_chance) / rows)
    return bool(seen / rows > by_chance + noise + np.clip(by_chance, *_EXCESS_ALLOWED))


def seen_groups(trained: pl.Series, tested: pl.Series) -> list[Notice]:
    """A warning if test rows share a group with training rows. Each series has group names."""
    seen = int(tested.is_in(trained.drop_nulls().unique().implode()).sum())
    if not seen:
        return []
    message = (
        f"In {counted(seen, 'test row')} of {len(tested):,}, {quote(trained.name)} has a value "
        "seen in training. If new rows will have new values, that flatters the figures: keep "
        "each group in one of the two tables."
    )
    return [Notice(Code.DUPLICATES, message, trained.name, seen)]
