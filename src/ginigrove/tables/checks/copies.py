"""Telling copied rows, as oversampling or a careless join makes, from rows equal by chance.

Rows that are equal by chance have common values, lie among similar rows, and sometimes differ in
class. Copies are equal far more often than their values explain, lie anywhere, and never differ.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Codes = NDArray[np.int32]
Hashes = NDArray[np.uint64]
Floats = NDArray[np.float64]

_LEAST_SHARE = 0.01  # of a class's rows, on average; fewer copies move no figure by much
_FEWEST_SETS = 5
_RARE_BY_CHANCE, _MOST_MISTAKEN = 0.01, 0.2
_MOST_MIXED = 0.2  # of the sets that would mix classes, if the features said nothing of them
_MOST_CROWDED = 0.1
_FEWEST_SETS_FOR_A_FACTOR = 20


def original_rows(features: pl.DataFrame, codes: Codes) -> Rows | None:
    """For each row, the row that it copies or else itself. None if there are too few copies."""
    hashes = features.hash_rows(0).to_numpy()
    keys, rows = hashes + codes.astype(np.uint64), np.arange(len(codes))
    if pl.Series(keys).n_unique() > len(keys) - _FEWEST_SETS:
        return None
    # A set is all the rows with the same features and class.
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.append(True, np.diff(keys[order]) != 0))
    first, sizes = order[starts], np.diff(starts, append=len(keys))

    def matter(copies: NDArray[np.intp]) -> bool:
        return (
            float(np.mean(np.bincount(codes[first], copies) / np.bincount(codes))) >= _LEAST_SHARE
        )

    if not matter(sizes - 1):
        return None
    labels = codes[first]
    kept = sizes // _common_factors(sizes, labels)
    columns = [cells.hash(seed).to_numpy() for seed, cells in enumerate(features[first])]
    expected = _expected_by_chance(columns, labels, kept)
    is_copy = _are_copies(columns, labels, hashes[first], kept, expected)
    thinned = (kept / _oversampling_factors(kept, labels, expected)).astype(np.intp)
    kept = np.where(is_copy, 1, np.maximum(thinned, 1))
    if not matter(sizes - kept):
        return None
    start, original = np.repeat(starts, sizes), np.empty_like(rows)
    original[order] = order[start + (rows - start) % np.repeat(kept, sizes)]
    return original


def _common_factors(sizes: Rows, codes: Codes) -> Rows:
    """By set: how often its whole class was repeated, which shows even among coarse columns."""
    factors = np.zeros(codes.max() + 1, np.intp)
    np.gcd.at(factors, codes, sizes)
    # Sets of one size may as well be a designed experiment, and say nothing by themselves.
    vary = np.bincount(codes, sizes > factors[codes]) > 0
    return np.where(vary & (np.bincount(codes) >= _FEWEST_SETS_FOR_A_FACTOR), factors, 1)[codes]


def _expected_by_chance(columns: list[Hashes], codes: Codes, sizes: Rows) -> Floats:
    """By set: the log of the equal rows to expect, were the columns independent within a class."""
    n_sets, label = np.bincount(codes)[codes], codes.astype(np.uint64)
    log_shares = sum(np.log(_count_equal(cells + label) / n_sets) for cells in columns)
    return np.log(np.bincount(codes, sizes)[codes]) + log_shares


def _oversampling_factors(sizes: Rows, codes: Codes, expected: Floats) -> Floats:
    """By set: its class's usual size, if most of its sets are too large and others' are single."""
    factors, is_large = np.ones(len(sizes)), sizes - 1 > 2 * np.exp(expected)
    for code in np.flatnonzero(np.bincount(codes) >= _FEWEST_SETS_FOR_A_FACTOR):
        own = codes == code
        if is_large[own].mean() > 2 / 3 and (sizes[~own] == 1).sum() > (~own).sum() / 2:
            factors[own] = np.median(sizes[own])
    return factors


def _are_copies(
    columns: list[Hashes], codes: Codes, hashes: Hashes, sizes: Rows, expected: Floats
) -> NDArray[np.bool_]:
    """Each array has an item for each set."""
    _, pattern = np.unique(hashes, return_inverse=True)
    is_mixed, equal = np.bincount(pattern)[pattern] > 1, np.bincount(pattern, sizes)[pattern] - 1
    log_factorials = np.append(0, np.log(np.arange(1, equal.max() + 1)).cumsum())
    # The more sets repeat, the less unlikely each need be for few to be mistaken.
    unlikely = np.log(max(_RARE_BY_CHANCE, _MOST_MISTAKEN * np.mean(equal > 0)))
    odd = (expected < 0) & (equal * expected - log_factorials[equal.astype(int)] < unlikely)
    if np.count_nonzero(odd & ~is_mixed) < _FEWEST_SETS:
        return np.zeros_like(odd)
    # One outsized set is a default, such as all zeros for an unused account.
    odd &= equal <= 10 * np.sort(equal[odd])[-_FEWEST_SETS]
    weights = np.minimum(equal, 10) * odd * sizes / (equal + 1)
    would_mix = 1 - (np.bincount(codes)[codes] / len(codes)) ** equal
    if np.average(is_mixed, None, weights) >= _MOST_MIXED * np.average(would_mix, None, weights):
        return np.zeros_like(odd)
    # Chance repeats the rows of crowded regions, where others differ in a single column.
    whole = sum(columns, codes.astype(np.uint64))
    is_crowded = np.any([_count_equal(whole - cells) > 1 for cells in columns], axis=0)
    usual = is_crowded.mean()
    noise = 2 * np.sqrt(usual * (1 - usual) / np.count_nonzero(odd))
    allowed = min(2 * usual + _MOST_CROWDED, (1 + usual) / 2 + noise)
    return odd & (np.average(is_crowded, None, weights) <= allowed)


def _count_equal(keys: Hashes) -> NDArray[np.uint32]:
    return pl.DataFrame({"key": keys}).select(pl.len().over("key")).to_series().to_numpy()
