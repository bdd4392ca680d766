"""The `duplicates` warning for test rows that are also training rows."""

import zlib

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted, quote

Digests = NDArray[np.uint32]

_FEWEST_SEEN = 5
# How far the share of rows seen in training may exceed that of repeats within training.
_EXCESS_ALLOWED = 0.1
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def row_digests(features: pl.DataFrame) -> Digests:
    """32 bits for each row, sorted. A model file keeps them, so Polars' own hash will not do."""
    state = np.zeros(features.height, np.uint64)
    for cells in features:
        numbers = _checksums(cells) if cells.dtype == pl.String else cells.to_physical()
        values = numbers.to_numpy().astype(np.float64)
        # Adding zero turns -0.0 into 0.0.
        state ^= np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        for _ in range(2):
            state ^= state >> _HALF
            state *= _MULTIPLIER
    return np.sort((state >> _HALF).astype(np.uint32))


def _checksums(texts: pl.Series) -> pl.Series:
    return pl.Series([text and zlib.crc32(text.encode()) for text in texts], dtype=pl.Float64)


def seen_rows(trained: Digests, features: pl.DataFrame, remedy: str) -> list[Notice]:
    """A warning if more of these rows are training rows than chance repeats explain."""
    digests = row_digests(features)
    nearest = np.minimum(np.searchsorted(trained, digests), len(trained) - 1)
    seen = int(np.count_nonzero(trained[nearest] == digests))
    by_chance = 1 - np.count_nonzero(np.unique(trained, return_counts=True)[1] == 1) / len(trained)
    noise = 3 * np.sqrt(by_chance * (1 - by_chance) / len(digests))
    if seen < _FEWEST_SEEN or seen / len(digests) <= by_chance + noise + _EXCESS_ALLOWED:
        return []
    message = (
        f"{seen:,} of the {len(digests):,} rows to test on are also training rows, which flatters "
        f"the figures. {remedy}"
    )
    return [Notice("duplicates", message, count=seen)]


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
    return [Notice("duplicates", message, trained.name, seen)]
