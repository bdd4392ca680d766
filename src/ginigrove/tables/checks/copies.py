"""Finding equal rows that may be copies, as oversampling or a careless join makes them.

Rows that are equal by chance have common values, lie among similar rows, and sometimes differ in
class. Copies are equal far more often than their values explain, lie anywhere, and never differ.
A set is all the rows that have the same cells and the same class.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Codes = NDArray[np.int32]
Hashes = NDArray[np.uint64]
Floats = NDArray[np.float64]

_LEAST_SHARE = 0.01  # Fewer copies than this share of a class move no figure by much.
_FEWEST_SETS = 5
_RARE_BY_CHANCE, _MOST_MISTAKEN = 0.01, 0.2
# It is a share of the sets that would mix classes if the features said nothing of them.
_MOST_MIXED = 0.2
_MOST_CROWDED, _FULL_GRID = 0.1, 0.95
_FEWEST_SETS_FOR_A_FACTOR = 20
# These count the rows in a set beyond those that chance gives.
_LEAST_SURPLUS, _MOST_NATURAL_SURPLUS = 0.5, 0.1
_LEAST_EQUAL_SHARE = 0.9


class Copies(NamedTuple):
    """The rows that look like copies, and how they were repeated."""

    originals: Indices
    """For each row, the row that it would be a copy of, or else the row itself."""
    is_even: bool
    """Whether every row of the table was repeated the same number of times."""


def has_equal_rows(cells: pl.DataFrame) -> bool:
    """Whether enough rows are equal to be worth a closer look."""
    return cells.hash_rows(0).n_unique() <= cells.height - _FEWEST_SETS


def find_copies(cells: pl.DataFrame, codes: Codes) -> Copies | None:
    """Find the equal rows that chance does not explain. Return None if there are too few."""
    hashes = cells.hash_rows(0).to_numpy()
    keys, rows = hashes + codes.astype(np.uint64), np.arange(len(codes))
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.append(True, np.diff(keys[order]) != 0))
    first, sizes = order[starts], np.diff(starts, append=len(keys))
    labels = codes[first]

    def matter(copies: Indices) -> bool:
        class_rows = np.bincount(codes)
        shares = np.bincount(labels, copies)[class_rows > 0] / class_rows[class_rows > 0]
        return bool(shares.mean() >= _LEAST_SHARE)

    # So few distinct rows must repeat, in a table of any length.
    is_coarse = len(sizes) < _FEWEST_SETS_FOR_A_FACTOR
    if is_coarse or len(keys) - len(sizes) < _FEWEST_SETS or not matter(sizes - 1):
        return None
    factor = int(np.gcd.reduce(sizes))
    kept = sizes // _common_factors(sizes, labels)
    columns = [own.hash(seed).to_numpy() for seed, own in enumerate(cells[first])]
    log_shares = _log_shares(columns, labels)
    expected = np.log(np.bincount(labels, kept)[labels]) + log_shares
    is_copy = _are_copies(columns, labels, hashes[first], kept, expected)
    factors = _oversampling_factors(columns, labels, hashes[first], kept, np.exp(expected))
    kept = np.where(is_copy, 1, np.maximum((kept / factors).astype(np.intp), 1))
    if not matter(sizes - kept):
        return None
    is_even = factor > 1 and np.mean(kept < sizes) > _LEAST_EQUAL_SHARE
    if is_even:
        kept = sizes // factor
    start, originals = np.repeat(starts, sizes), np.empty_like(rows)
    originals[order] = order[start + (rows - start) % np.repeat(kept, sizes)]
    return Copies(originals, bool(is_even))


def copies_by_id(ids: pl.Series, cells: pl.DataFrame, codes: Codes) -> Indices | None:
    """Give each row's original, if `ids` repeat and the rows that share one are the same row.

    Return None for the id of a customer or of a product, whose rows differ in cells or in class.
    """
    content = cells.hash_rows(0).to_numpy() + codes.astype(np.uint64)
    frame = pl.DataFrame({"id": ids, "content": content}).with_row_index("row")
    is_shared, is_same, originals = frame.select(
        shared=pl.col("id").is_not_null() & pl.col("id").is_duplicated(),
        same=pl.col("content").n_unique().over("id") == 1,
        first=pl.col("row").first().over("id", "content"),
    )
    shared = is_shared.to_numpy()
    # Classes are judged apart, since a product's rows nearly all agree in the common class anyway.
    sharing, same = (np.bincount(codes, own) for own in (shared, shared & is_same.to_numpy()))
    if sharing.sum() < 2 * _FEWEST_SETS or np.any(same < _LEAST_EQUAL_SHARE * sharing):
        return None
    return np.where(shared, originals.to_numpy(), np.arange(len(codes)))


def _common_factors(sizes: Indices, codes: Codes) -> Indices:
    """Return, for each set of equal rows, the factor that divides all set sizes in its class."""
    factors = np.zeros(codes.max() + 1, np.intp)
    np.gcd.at(factors, codes, sizes)
    # Sets of one size may as well be a designed experiment, and say nothing by themselves.
    vary = np.bincount(codes, sizes > factors[codes]) > 0
    return np.where(vary & (np.bincount(codes) >= _FEWEST_SETS_FOR_A_FACTOR), factors, 1)[codes]


def _log_shares(columns: list[Hashes], codes: Codes) -> Floats:
    """Return each set of equal rows' log probability in its class, were columns independent."""
    n_sets, label = np.bincount(codes)[codes], codes.astype(np.uint64)
    return np.sum([np.log(_count_equal(cells + label) / n_sets) for cells in columns], axis=0)


def _oversampling_factors(
    columns: list[Hashes], codes: Codes, hashes: Hashes, sizes: Indices, expected: Floats
) -> Floats:
    """Return each set of equal rows' factor of oversampling, which is 1 if its class shows none.

    `expected` is the number of the class's rows that chance would give each set's cells.
    """
    # A set has at least one row, so its further rows follow a Poisson law without its zero.
    expected = np.maximum(expected, 1e-9)
    surplus = np.minimum(sizes - expected / -np.expm1(-expected), 3 + 3 * expected)
    pattern = np.unique(hashes, return_inverse=True)[1]
    of_other_classes = np.bincount(pattern, sizes)[pattern] - sizes
    factors, n_sets = np.ones(len(sizes)), np.bincount(codes)
    for code in np.flatnonzero(n_sets >= _FEWEST_SETS_FOR_A_FACTOR):
        own = codes == code
        least = _LEAST_SURPLUS + expected[own].mean() / 2
        if surplus[own].mean() < least:
            continue
        natural = (surplus / (1 + expected))[~own].mean() < _MOST_NATURAL_SURPLUS
        if not (natural or (sizes[~own] == 1).mean() > 2 / 3):
            continue
        # A class that follows a rule also fills few cells, but other classes then give way to it.
        shares = [_shares_among(cells[own], cells[~own]) for cells in columns]
        displaced = sizes[~own].sum() * np.prod(shares, axis=0) - of_other_classes[own]
        if np.mean(sizes[own] - 1 - displaced.clip(0)) > 1.5 * least:
            factors[own] = np.median(sizes[own])
    return factors


def _shares_among(values: Hashes, others: Hashes) -> Floats:
    """Give the share of `others` that equal each of `values`."""
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "right") - ordered.searchsorted(values)) / len(others)


def _are_copies(
    columns: list[Hashes], codes: Codes, hashes: Hashes, sizes: Indices, expected: Floats
) -> NDArray[np.bool_]:
    """Mark the sets of equal rows that chance cannot explain. `expected` is a log of rows."""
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
    allowed = min(2 * usual + _MOST_CROWDED, (1 + usual) / 2 + noise, _FULL_GRID)
    return odd & (np.average(is_crowded, None, weights) <= allowed)


def _count_equal(keys: Hashes) -> NDArray[np.uint32]:
    return pl.DataFrame({"key": keys}).select(pl.len().over("key")).to_series().to_numpy()
