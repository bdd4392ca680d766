"""Whether a column's values have shifted from its stored profile, beyond chance and by enough.

Counts here are those of a `Profile`, and then the count of cells with a level that training never
saw.
"""

import math
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.tables.columns.drift import COMMON_SHARE, PROFILE_ROWS, tolerant_cuts
from ginigrove.tables.columns.rare import FEWEST_ROWS
from ginigrove.tables.columns.schema import Column
from ginigrove.workflow.monitor.changes import MISSING, REST, UNSEEN, describe

Floats = NDArray[np.float64]

# The customary 0.1 would miss a skewed column that was scaled by 1.5, whose PSI can be 0.03.
LEAST_PSI = 0.02
_LEAST_PSI_OF_OTHERS = 0.1  # This bound is for the values other than a very common one.
_LEAST_SHARE = 0.001  # It stands for an empty bin, whose logarithm would be infinite.
_FEWEST_OF_A_LEVEL = 20
_TAKEOVER_SHARE, _TAKEOVER_ALPHA = 0.05, 1e-4
_STEPS = 1.5 ** np.arange(-12, 8)


@dataclass(frozen=True)
class ColumnShift:
    """How one column differs from training. docs/monitor.md describes each field."""

    column: str
    kind: str
    shifted: bool
    change: str | None
    psi: float
    p_value: float
    missing: float
    expected_missing: float
    unseen: float
    effect: float | None = None
    probability_change: float | None = None
    detail: str | None = None
    periods: tuple[str, ...] = ()


def watched(column: Column) -> Column:
    """Return the column with the bins that `monitor` counts. A date gains one for early dates."""
    profile = column.profile
    assert profile is not None
    earliest = profile.earliest
    if earliest is None and column.years:  # Formats 1 and 2 know only the year.
        earliest = float((date(column.years[0], 1, 1) - date(1970, 1, 1)).days)
    if column.kind != "date" or earliest is None:
        return column
    counts, positives = (own and (0, *own) for own in (profile.counts, profile.positives))
    return replace(
        column, profile=replace(profile, cuts=(earliest,), counts=counts, positives=positives)
    )


def pooled_levels(column: Column) -> int:
    """Return the number of a category's levels if some of them share a bin, or else 0."""
    assert column.profile is not None
    return len(column.levels) if len(column.levels) > len(column.profile.cuts) else 0


@dataclass(frozen=True)
class Reference:
    """How a column's values should be spread in use."""

    column: Column
    counts: Floats
    """The counts by bin. They add up to the number of independent rows that are as precise."""
    most_unseen: float
    """The share of rows that may have a new level by chance."""
    slack: float
    """The share of rows that another mix of classes may move, where the counts cannot show it."""
    takeover: int | None = None
    """The bin of a small level that has become common, if there is one."""

    @classmethod
    def of(
        cls,
        column: Column,
        trained: int,
        design_effect: float,
        prevalence: float | None,
        base_rate: float | None,
    ) -> "Reference":
        """Make the reference from the column's profile, restated to any `prevalence`.

        `trained` is the number of training rows, of which the share `base_rate` were positive.
        """
        column = watched(column)
        assert column.profile is not None
        counts, positives = np.array(column.profile.counts, float), column.profile.positives
        rows, cases, slack = counts.sum(), sum(positives), 0.0
        if prevalence is not None and 0 < cases < rows:
            others = (counts - positives) / (rows - cases)
            counts = prevalence * np.divide(positives, cases) + (1 - prevalence) * others
            counts /= prevalence**2 / cases + (1 - prevalence) ** 2 / (rows - cases)
        elif prevalence is not None and base_rate is not None:
            slack = abs(prevalence - base_rate)
        if rows == PROFILE_ROWS < trained:  # Those were drawn with replacement.
            counts /= 1 + rows / trained
        if not column.levels:
            # Formats 1 and 2 count apart some values that differ only by a rounding error.
            cuts = np.array(column.profile.cuts)
            for place in np.flatnonzero(tolerant_cuts(cuts)[1:] <= cuts[:-1]) + 1:
                counts[place : place + 2] = 0, counts[place : place + 2].sum()
        # New levels are as common as levels that training saw once (Good, 1953).
        most_unseen = len(column.levels) / trained * design_effect
        return cls(column, np.append(counts / design_effect, 0.0), most_unseen, slack)

    def with_takeover(
        self, shares: Floats, by_level: Floats, rows: float
    ) -> tuple["Reference", Floats]:
        """Give a bin to the commonest of the pooled levels, if it has grown beyond chance.

        It takes the place of the least of the levels that have one, and was no commoner than that.
        Return the reference and the bins' `shares`. `rows` is the effective number of rows.
        """
        profile, sizes = self.column.profile, self.counts[:REST]
        assert profile is not None
        codes, by_level = np.array(profile.cuts, np.intp), by_level.copy()
        if not len(by_level):
            return self, shares
        by_level[codes[sizes >= _FEWEST_OF_A_LEVEL]] = 0
        code = int(by_level.argmax())
        place = int((codes == code).argmax() if code in codes else sizes.argmin())
        share, trained = by_level[code], self.counts.sum()
        before, after = np.array([[sizes[place], trained - sizes[place]], [share, 1 - share]])
        z = _signed_roots(np.eye(2)[:1], before, after * rows)[0]
        if share < _TAKEOVER_SHARE or math.erfc(z / math.sqrt(2)) * len(by_level) > _TAKEOVER_ALPHA:
            return self, shares
        shares, codes[place] = shares.copy(), code
        shares[len(self.counts) + REST] += shares[place] - share
        shares[place] = share
        common = profile.common
        if common is not None and share * rows >= FEWEST_ROWS:  # It now points to no one.
            common = (*common, code)
        profile = replace(profile, cuts=tuple(map(float, codes)), common=common)
        return replace(self, column=replace(self.column, profile=profile), takeover=place), shares

    def paired(self, shares: Floats) -> tuple[Floats, Floats]:
        """Return the expected and the found share of each bin, with thinly filled levels pooled."""
        found, expected = shares[: len(self.counts)].copy(), self.counts / self.counts.sum()
        if len(self.column.levels) > len(found) + REST:
            # The commonest of many rare levels were lucky, and will be less common again.
            rare = np.flatnonzero(self.counts[:REST] < _FEWEST_OF_A_LEVEL)
            rare = rare[rare != self.takeover]
            for each in (found, expected):
                each[REST], each[rare] = each[REST] + each[rare].sum(), 0
            expected[UNSEEN] = min(found[UNSEEN], self.most_unseen, expected[REST])
            expected[REST] -= expected[UNSEEN]
        return expected, found

    def compare(self, shares: Floats, rows: float, alpha: float) -> ColumnShift:
        """Test the bins' `shares` for a shift. `rows` is their effective number of rows."""
        expected, found = self.paired(shares)
        trained, nearest = self.counts.sum(), expected
        if self.slack and (moved := np.abs(found - expected).sum() / 2):
            nearest = expected + (found - expected) * min(self.slack / moved, 1)
        is_ordered = np.arange(len(found)) < (0 if self.column.levels else len(found) + MISSING)
        is_common = is_ordered & (expected >= COMMON_SHARE * expected[is_ordered].sum())
        if np.count_nonzero(expected[is_ordered & ~is_common]) > 2:
            is_ordered &= ~is_common
        p_value, surest = self._test(nearest * trained, found * rows, is_ordered)
        matters = _psi(nearest, found, min(rows, trained)) >= LEAST_PSI
        if (among := min(nearest[is_ordered].sum() * trained, found[is_ordered].sum() * rows)) > 0:
            matters |= _psi(nearest[is_ordered], found[is_ordered], among) >= _LEAST_PSI_OF_OTHERS
        shifted, change, detail = bool(matters and p_value < alpha), None, None
        if shifted:
            change, detail = describe(self.column, expected, found, surest, self.takeover)
        return ColumnShift(
            self.column.name,
            self.column.kind,
            shifted,
            change,
            _psi(expected, found, min(rows, trained)),
            p_value,
            float(found[MISSING]),
            float(expected[MISSING]),
            float(found[UNSEEN]),
            detail=detail,
        )

    def _test(self, before: Floats, after: Floats, is_ordered: NDArray[Any]) -> tuple[float, int]:
        """Test each bin's share, and the values' level and spread.

        Return the least p-value, adjusted for the number of tests, and any bin that it is for.
        """
        pooled = before + after
        scores, tests = np.eye(len(pooled)), np.full(len(pooled), 2.0 * np.count_nonzero(pooled))
        tests[MISSING] = 2
        if np.count_nonzero(pooled * is_ordered) > 2:
            mass, places = pooled * is_ordered, np.cumsum(is_ordered).astype(float)
            level = places - np.average(places, weights=mass)
            spread = np.abs(level) - np.average(np.abs(level), weights=mass)
            scores = np.vstack([scores, level * is_ordered, spread * is_ordered])
            tests = np.append(2 * tests, [4, 4])
        z = _signed_roots(scores, before, after)
        p_values = tests * [math.erfc(abs(each) / math.sqrt(2)) for each in z]
        surest = int(np.lexsort((-np.abs(z), p_values))[0])
        p_value = min(float(p_values[surest]), 1.0)
        if self.column.levels and surest == len(z) + REST and z[surest] < 0 < z[UNSEEN] - 3:
            surest = len(z) + UNSEEN  # New levels have taken the place of the rare ones.
        return p_value, surest


def _psi(expected: Floats, found: Floats, rows: float) -> float:
    """The population stability index. No bin counts as less than half a row."""
    least = max(0.5 / rows, _LEAST_SHARE)
    before, after = (np.maximum(each / each.sum(), least) for each in (expected, found))
    return float(((after - before) * np.log(after / before)).sum())


def _signed_roots(scores: Floats, before: Floats, after: Floats) -> Floats:
    """For each row of scores for the bins, how far their mean has moved, as a normal deviate.

    It is the root of the likelihood ratio statistic, with a continuity correction. Unlike a
    chi-squared statistic it holds for nearly empty bins, far into the tail that a wide table needs.
    """
    pooled = before + after
    share = after.sum() / pooled.sum()
    centred = scores - (scores @ pooled / pooled.sum())[:, None]
    signs = np.sign(gaps := centred @ after)
    gaps, centred = np.maximum(np.abs(gaps) - 0.5, 0), centred * signs[:, None]
    variances = share * (1 - share) * (centred**2 @ pooled)
    # The best tilt is sought on a grid around the one that a normal sum would have.
    tilts = (gaps / np.maximum(variances, 1e-12))[:, None] * _STEPS
    tilted = tilts[:, :, None] * centred[:, None, :]
    cumulants = np.logaddexp(math.log1p(-share), math.log(share) + tilted) @ pooled
    return signs * np.sqrt(2 * np.maximum(tilts * gaps[:, None] - cumulants, 0).max(axis=1))
