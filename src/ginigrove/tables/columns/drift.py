"""How a column's values were spread in training, and whether later rows are far from that."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import quote
from ginigrove.tables.columns.levels import measured
from ginigrove.tables.columns.rare import FEWEST_ROWS, with_round_ends
from ginigrove.tables.columns.schema import MOST_DECIMALS, Column, Profile, Schema

PROFILE_ROWS = 10_000
COMMON_SHARE = 0.25  # A value this common, as 0 often is, has a bin of its own.
_MOST_ROWS = 30_000
_FEWEST_ROWS = 20
_QUANTILES = np.linspace(0, 1, 11)
_LEVELS_WATCHED = 12
_ROUNDING = 1e-5  # This covers float32, and a file with six significant digits.


class _SpreadNotice(Notice):
    """A warning of drift that any uneven sample of the same population would get too."""


def profile_of(sample: pl.Series) -> Profile:
    cuts, present, decimals = np.empty(0), _sorted_values(sample), None
    if sample.dtype == pl.Enum:
        sizes = np.bincount(present.astype(np.intp))
        cuts = np.sort(np.argsort(-sizes, kind="stable")[:_LEVELS_WATCHED]).astype(np.float64)
    elif sample.dtype.is_numeric() and len(present):
        cuts, decimals = _deciles(present), _decimals(present)
        ties = np.searchsorted(present, cuts, side="right") - np.searchsorted(present, cuts)
        if COMMON_SHARE <= ties.max() / len(present) < 1:
            common = cuts[ties.argmax()]
            others = present[present != common]
            cuts = np.concatenate([_deciles(others), [common], others[others > common][:1]])
        cuts = np.unique(cuts)
        cuts = np.append(cuts, np.nextafter(cuts[-1], np.finfo(np.float64).max))
    counts = tuple(count_in_bins(cuts.tolist(), sample).tolist())
    profile = Profile(tuple(cuts.tolist()), counts, decimals=decimals)
    return profile if sample.dtype == pl.Enum else with_round_ends(profile)


def with_training_counts(
    schema: Schema,
    features: pl.DataFrame,
    codes: NDArray[Any],
    positive: int | None,
    weights: NDArray[np.float64] | None,
) -> Schema:
    """Return the schema with each profile counting the training rows, and their positives.

    Weighted counts add up to the number of equal rows that would be as precise (Kish).
    """
    common = {cells.name: _common_levels(cells) for cells in features if cells.dtype == pl.Enum}
    pairs = zip(schema.used, column_values(schema, features), strict=True)
    earliest = {c.name: _month_start(days.min()) for c, days in pairs if c.kind == "date"}
    if features.height > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(features.height, _MOST_ROWS, replace=False))
        features, codes = features[rows], codes[rows]
        weights = None if weights is None else weights[rows]
    if weights is not None:
        weights = weights / weights.max()
        weights = weights * weights.sum() / (weights**2).sum()
    profiles, is_positive = {}, codes == positive
    for column, values in zip(schema.used, column_values(schema, features), strict=True):
        assert column.profile is not None
        size = len(column.profile.counts)
        cells = bins_of(column, values) + size * is_positive
        by_class = np.bincount(cells, weights, 2 * size).round().astype(np.int64).reshape(2, -1)
        if any(counts := tuple((by_class[0] + by_class[1]).tolist())):
            positives = () if positive is None else tuple(by_class[1].tolist())
            profiles[column.name] = replace(
                column.profile,
                counts=counts,
                positives=positives,
                common=common.get(column.name),
                earliest=earliest.get(column.name),
            )
    columns = (replace(c, profile=profiles.get(c.name, c.profile)) for c in schema.columns)
    return replace(schema, columns=tuple(columns))


def _month_start(days: Any) -> float | None:
    if days is None:
        return None
    month = np.datetime64(math.floor(days), "D").astype("datetime64[M]")
    return float(month.astype("datetime64[D]").astype(np.int64))


def _decimals(values: NDArray[np.float64]) -> int | None:
    """Return the fewest decimal places that write all the values, if those are few."""
    scales = 10.0 ** np.arange(MOST_DECIMALS + 1)[:, None]
    with np.errstate(over="ignore"):
        for some in (values[:: len(values) // 20 + 1], values):  # A few rule out most scales.
            scales = scales[(np.rint(some * scales) / scales == some).all(axis=1)]
    return round(math.log10(scales[0, 0])) if len(scales) else None


def _common_levels(cells: pl.Series) -> tuple[int, ...]:
    rows = np.bincount(cells.to_physical().drop_nulls().to_numpy())
    return tuple(np.flatnonzero(rows >= FEWEST_ROWS).tolist())


def column_values(schema: Schema, features: pl.DataFrame) -> list[pl.Series]:
    """Return one feature for each used column. A date's first part shows whether it is missing."""
    first: dict[str, pl.Series] = {}
    for name, cells in zip(schema.origins.values(), features.get_columns(), strict=True):
        first.setdefault(name, cells)
    return list(first.values())


def bins_of(column: Column, values: pl.Series) -> NDArray[np.uint8]:
    """Each row's place in the `counts` of the column's profile."""
    assert column.profile is not None
    cuts = np.array(column.profile.cuts)
    if column.levels:
        numbers = values.to_physical().to_numpy()
        bins = cuts.searchsorted(numbers)
        bins[np.append(cuts, np.nan)[bins] != numbers] = len(cuts)
    else:
        numbers = (measured(values) if column.kind == "text" else values).to_numpy()
        bins = tolerant_cuts(cuts).searchsorted(numbers, side="right")
    bins[np.isnan(numbers)] = len(cuts) + 1
    return bins.astype(np.uint8)


def tolerant_cuts(cuts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Move a number's cuts a little, so that a rounding error takes no value to another bin.

    Each cut is a value of the column, and begins a bin. The last only ends the greatest value's.
    """
    if len(cuts) < 2:
        return cuts
    span = 2 * min(cuts[-2] / 2 - cuts[0] / 2, 1e300) or abs(cuts[0]) or 1.0
    margins = np.minimum(_ROUNDING * np.abs(cuts) + 1e-12 * span, 1e-4 * span)
    margins[-1] *= -1
    return cuts - margins


def count_in_bins(cuts: Sequence[float], values: pl.Series) -> NDArray[np.int64]:
    """Count the values in the bins that these cuts make, as the `counts` of a `Profile`."""
    present = _sorted_values(values)
    if values.dtype == pl.Enum:
        ends = np.cumsum(present.searchsorted(cuts, side="right") - present.searchsorted(cuts))
    else:
        ends = present.searchsorted(tolerant_cuts(np.array(cuts)))
    edges = np.array([0, *ends.tolist(), len(present), len(values)])
    return edges[1:] - edges[:-1]


def drift_notices(
    column: str, profile: Profile, counts: NDArray[np.int64], is_number: bool
) -> list[Notice]:
    """Warn if a column's `counts` by bin differ from those in training by more than chance."""
    before = np.array(profile.counts)
    rows, missing = int(counts.sum()), int(counts[-1])
    if rows >= _FEWEST_ROWS:
        now, then = missing / rows, before[-1] / before.sum()
        if abs(now - then) > 0.2 + _chance(2, rows, before.sum()):
            message = (
                f"{quote(column)} is missing in {now:.0%} of rows, against {then:.0%} in "
                "training. Check how the file was exported."
            )
            return [Notice(Code.DRIFT, message, column, missing)]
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
        return [Notice(Code.DRIFT, message, column, outside)]
    if moved > 0.25 + _chance(len(profile.cuts), present, trained):
        message = (
            f"The values of {quote(column)} are distributed differently from training: "
            f"{moved:.0%} have shifted. That is to be expected of a subset, though the model's "
            "figures are for all cases. If you did not filter the rows, check how the column was "
            "exported."
        )
        return [_SpreadNotice(Code.DRIFT, message, column, round(moved * present))]
    return []


def for_weighted_rows(notices: Iterable[Notice]) -> list[Notice]:
    """Drop the warnings of drift that any uneven sample would get, since weights correct for it."""
    return [n for n in notices if not isinstance(n, _SpreadNotice)]


def _deciles(ordered: NDArray[np.float64]) -> NDArray[np.float64]:
    return ordered[(_QUANTILES * (len(ordered) - 1)).astype(np.intp)]


def _chance(bins: int, rows: int, trained: int) -> float:
    return 0.6 * math.sqrt(bins * (1 / rows + 1 / trained))


def _sorted_values(values: pl.Series) -> NDArray[np.float64]:
    """The numbers, level codes or moments that are not missing."""
    numbers = (values if values.dtype == pl.Float64 else values.to_physical()).to_numpy()
    return np.sort(numbers[~np.isnan(numbers)].astype(np.float64, copy=False))
