"""The `duplicates` warning: rows copied within a table, or shared by training and test rows."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.labels import Labels

Digests = NDArray[np.uint32]

_FEWEST_SEEN = 5
_REPEATED_SHARE = 0.08
# How far the share of rows seen in training may exceed that of repeats within training.
_EXCESS_ALLOWED = 0.1
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def row_digests(features: pl.DataFrame) -> Digests:
    """32 bits for each row, sorted. A model file keeps them, so Polars' own hash will not do."""
    state = np.zeros(features.height, np.uint64)
    for cells in features:
        values = cells.to_physical().to_numpy().astype(np.float64)
        # Adding zero turns -0.0 into 0.0.
        state ^= np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        for _ in range(2):
            state ^= state >> _HALF
            state *= _MULTIPLIER
    return np.sort((state >> _HALF).astype(np.uint32))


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


def repeated_rows(features: pl.DataFrame, labels: Labels) -> list[Notice]:
    """Copies of rows, overall or in the rarer class, beyond what coarse columns give by chance."""
    hashes = features.hash_rows(0).to_numpy()
    subsets = [np.arange(features.height)]
    if len(labels.classes) == 2:
        subsets.append(np.flatnonzero(labels.codes == labels.counts.argmin()))
    for rows in subsets:
        repeated, distinct = _count_repeated(hashes[rows])
        if repeated < max(5, _REPEATED_SHARE * distinct):
            continue
        by_chance, of = _count_repeated(_shuffled_hashes(features[rows], labels.codes[rows]))
        if by_chance / of < repeated / distinct / 5:
            count = features.height - len(np.unique(hashes))
            message = (
                f"{counted(count, 'row')} repeat others exactly, so the model is tested on rows it "
                "has seen, which flatters the figures. Remove the copies (a rare class needs no "
                "oversampling), or give --group with the column that says whose row it is."
            )
            return [Notice("duplicates", message, count=count)]
    return []


def _count_repeated(hashes: NDArray[np.uint64]) -> tuple[int, int]:
    counts = np.unique(hashes, return_counts=True)[1]
    return int((counts > 1).sum()), len(counts)


def _shuffled_hashes(features: pl.DataFrame, classes: NDArray[np.int32]) -> NDArray[np.uint64]:
    """Row hashes after shuffling each column on its own within each class."""
    random = np.random.default_rng(0)
    shuffled = [
        values.gather(np.argsort(classes + random.random(len(classes)))) for values in features
    ]
    return pl.DataFrame(shuffled).hash_rows(0).to_numpy()
