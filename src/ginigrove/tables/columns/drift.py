"""How a column's values were spread in training, and whether later rows are far from that."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import quote
from ginigrove.tables.columns.schema import Profile

PROFILE_ROWS = 10_000
_FEWEST_ROWS = 20
_QUANTILES = np.linspace(0, 1, 9)
_LEVELS_WATCHED = 12


def profile_of(sample: pl.Series) -> Profile:
    values = _comparable(sample)
    present = values[~np.isnan(values)]
    cuts = np.empty(0)
    if sample.dtype == pl.Enum:
        counts = np.bincount(present.astype(np.intp))
        cuts = np.sort(np.argsort(-counts, kind="stable")[:_LEVELS_WATCHED]).astype(np.float64)
    elif sample.dtype.is_numeric() and len(present):
        present.sort()
        cuts = np.unique(present[(_QUANTILES * (len(present) - 1)).astype(np.intp)])
        cuts = np.append(cuts, np.nextafter(cuts[-1], np.finfo(np.float64).max))
    bins = _count(values, cuts, sample.dtype == pl.Enum)
    return Profile(tuple(cuts.tolist()), tuple(bins.tolist()))


def count_in_bins(profile: Profile, values: pl.Series) -> NDArray[np.int64]:
    return _count(_comparable(values), np.array(profile.cuts), values.dtype == pl.Enum)


def drift_notices(
    column: str, profile: Profile, counts: NDArray[np.int64], is_number: bool
) -> list[Notice]:
    """Each test allows for chance, so that a small file from the same source stays quiet."""
    before = np.array(profile.counts)
    rows, missing = int(counts.sum()), int(counts[-1])
    if rows >= _FEWEST_ROWS:
        now, then = missing / rows, before[-1] / before.sum()
        if abs(now - then) > 0.2 + _chance(2, rows, before.sum()):
            message = (
                f"{quote(column)} is missing in {now:.0%} of rows, against {then:.0%} in "
                "training. Check how the file was exported."
            )
            return [Notice("drift", message, column, missing)]
    present, trained = rows - missing, int(before[:-1].sum())
    if present < _FEWEST_ROWS or not trained or not profile.cuts:
        return []
    outside = int(counts[0] + counts[-2]) if is_number else 0
    moved = np.abs(counts[:-1] / present - before[:-1] / trained).sum() / 2
    if outside / present > 0.1 + _chance(2, present, trained):
        finding = (
            f"{outside:,} of {present:,} values of {quote(column)} lie outside the range usual in "
            f"training, {profile.cuts[0]:g} to {profile.cuts[-1]:g}."
        )
    elif moved > 0.25 + _chance(len(profile.cuts), present, trained):
        outside = round(moved * present)
        finding = f"The values of {quote(column)} are far from training: {moved:.0%} have shifted."
    else:
        return []
    return [Notice("drift", f"{finding} Check its units and coding, or retrain.", column, outside)]


def _chance(bins: int, rows: int, trained: int) -> float:
    return 0.6 * math.sqrt(bins * (1 / rows + 1 / trained))


def _comparable(values: pl.Series) -> NDArray[np.float64]:
    if values.dtype != pl.Float64:
        values = values.to_physical().cast(pl.Float64)
    return values.to_numpy()


def _count(
    values: NDArray[np.float64], cuts: NDArray[np.float64], are_codes: bool
) -> NDArray[np.int64]:
    present = np.sort(values[~np.isnan(values)])
    starts = np.searchsorted(present, cuts)
    if are_codes:
        counts = np.searchsorted(present, cuts, side="right") - starts
        bins = [*counts, len(present) - counts.sum()]
    else:
        bins = [*(np.append(starts, len(present)) - np.append(0, starts))]
    return np.array([*bins, len(values) - len(present)], dtype=np.int64)
