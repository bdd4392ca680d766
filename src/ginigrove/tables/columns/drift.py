"""How a column's values were spread in training, and whether later rows are far from that."""

import math
from collections.abc import Sequence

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
    cuts, present = np.empty(0), _sorted_values(sample)
    if sample.dtype == pl.Enum:
        counts = np.bincount(present.astype(np.intp))
        cuts = np.sort(np.argsort(-counts, kind="stable")[:_LEVELS_WATCHED]).astype(np.float64)
    elif sample.dtype.is_numeric() and len(present):
        cuts = np.unique(present[(_QUANTILES * (len(present) - 1)).astype(np.intp)])
        cuts = np.append(cuts, np.nextafter(cuts[-1], np.finfo(np.float64).max))
    return Profile(tuple(cuts.tolist()), tuple(count_in_bins(cuts.tolist(), sample).tolist()))


def count_in_bins(cuts: Sequence[float], values: pl.Series) -> NDArray[np.int64]:
    """The `counts` of a `Profile` with these cuts."""
    present = _sorted_values(values)
    ends = np.searchsorted(present, cuts)
    if values.dtype == pl.Enum:
        ends = np.cumsum(np.searchsorted(present, cuts, side="right") - ends)
    edges = np.array([0, *ends.tolist(), len(present), len(values)])
    return edges[1:] - edges[:-1]


def drift_notices(
    column: str, profile: Profile, counts: NDArray[np.int64], is_number: bool
) -> list[Notice]:
    """A warning if `counts` differ from the profile's by more than chance, for their size."""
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
        message = (
            f"{outside:,} of {present:,} values of {quote(column)} lie outside the range usual in "
            f"training, {profile.cuts[0]:g} to {profile.cuts[-1]:g}. Check its units and coding, "
            "or retrain."
        )
        return [Notice("drift", message, column, outside)]
    if moved > 0.25 + _chance(len(profile.cuts), present, trained):
        message = (
            f"The values of {quote(column)} are spread otherwise than in training: {moved:.0%} "
            "have shifted. That is to be expected of a subset, though the model's figures are for "
            "all cases. If this is none, check how the column was exported."
        )
        return [Notice("drift", message, column, round(moved * present))]
    return []


def _chance(bins: int, rows: int, trained: int) -> float:
    return 0.6 * math.sqrt(bins * (1 / rows + 1 / trained))


def _sorted_values(values: pl.Series) -> NDArray[np.float64]:
    """The numbers, level codes or moments that are not missing."""
    numbers = (values if values.dtype == pl.Float64 else values.to_physical()).to_numpy()
    return np.sort(numbers[~np.isnan(numbers)].astype(np.float64, copy=False))
