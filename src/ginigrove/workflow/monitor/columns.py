"""Whether a column's values have shifted from its stored profile, beyond chance and by enough.

Counts here are those of a `Profile`, and then the count of cells with a level that training never
saw.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.runtime.text import quote
from ginigrove.tables.columns.drift import COMMON_SHARE, PROFILE_ROWS
from ginigrove.tables.columns.rare import RARE_LEVEL, rare_levels
from ginigrove.tables.columns.schema import Column

Floats = NDArray[np.float64]

# The customary 0.1 would miss a skewed column that was scaled by 1.5, whose PSI can be 0.03.
LEAST_PSI = 0.02
_LEAST_PSI_OF_OTHERS = 0.1  # This bound is for the values other than a very common one.
_LEAST_SHARE = 0.001  # It stands for an empty bin, whose logarithm would be infinite.
_FEWEST_OF_A_LEVEL = 20
_REST, _MISSING, _UNSEEN = -3, -2, -1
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
        # New levels are as common as levels that training saw once (Good, 1953).
        most_unseen = len(column.levels) / trained * design_effect
        return cls(column, np.append(counts / design_effect, 0.0), most_unseen, slack)

    def paired(self, shares: Floats) -> tuple[Floats, Floats]:
        """Return the expected and the found share of each bin, with thinly filled levels pooled."""
        found, expected = shares[: len(self.counts)].copy(), self.counts / self.counts.sum()
        if len(self.column.levels) > len(found) + _REST:
            # The commonest of many rare levels were lucky, and will be less common again.
            rare = np.flatnonzero(self.counts[:_REST] < _FEWEST_OF_A_LEVEL)
            for each in (found, expected):
                each[_REST], each[rare] = each[_REST] + each[rare].sum(), 0
            expected[_UNSEEN] = min(found[_UNSEEN], self.most_unseen, expected[_REST])
            expected[_REST] -= expected[_UNSEEN]
        return expected, found

    def compare(self, shares: Floats, rows: float, alpha: float) -> ColumnShift:
        """Test the bins' `shares` for a shift. `rows` is their effective number of rows."""
        expected, found = self.paired(shares)
        trained, nearest = self.counts.sum(), expected
        if self.slack and (moved := np.abs(found - expected).sum() / 2):
            nearest = expected + (found - expected) * min(self.slack / moved, 1)
        is_ordered = np.arange(len(found)) < (0 if self.column.levels else len(found) + _MISSING)
        is_common = is_ordered & (expected >= COMMON_SHARE * expected[is_ordered].sum())
        if np.count_nonzero(expected[is_ordered & ~is_common]) > 2:
            is_ordered &= ~is_common
        p_value, change = self._test(nearest * trained, found * rows, is_ordered)
        matters = _psi(nearest, found, min(rows, trained)) >= LEAST_PSI
        if (among := min(nearest[is_ordered].sum() * trained, found[is_ordered].sum() * rows)) > 0:
            matters |= _psi(nearest[is_ordered], found[is_ordered], among) >= _LEAST_PSI_OF_OTHERS
        shifted = matters and p_value < alpha
        return ColumnShift(
            self.column.name,
            self.column.kind,
            shifted,
            change if shifted else None,
            _psi(expected, found, min(rows, trained)),
            p_value,
            float(found[_MISSING]),
            float(expected[_MISSING]),
            float(found[_UNSEEN]),
        )

    def labels(self) -> list[str]:
        """The names of the bins, which name no rare level."""
        assert self.column.profile is not None
        cuts, levels = self.column.profile.cuts, self.column.levels
        if levels:
            rare, watched = rare_levels(self.column), (levels[int(cut)] for cut in cuts)
            named = [RARE_LEVEL if level in rare else level for level in watched]
            return [*named, "(others)", "(missing)", "(unseen)"]
        ends = [f"{cut:.0f}" if 1e4 <= abs(cut) < 1e15 else f"{cut:.4g}" for cut in cuts[:-1]]
        named = [f"below {ends[0]}", *(f"from {end}" for end in ends[:-1])] if ends else []
        last = [ends[-1], f"above {ends[-1]}"] if ends else ["(present)"]
        return [*named, *last, "(missing)", "(unseen)"]

    def _test(self, before: Floats, after: Floats, is_ordered: NDArray[Any]) -> tuple[float, str]:
        """Test each bin's share, and the values' level and spread.

        Return the least p-value, adjusted for the number of tests, and that change in words.
        """
        pooled = before + after
        scores, tests = np.eye(len(pooled)), np.full(len(pooled), 2.0 * np.count_nonzero(pooled))
        tests[_MISSING] = 2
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
        if self.column.levels and surest == len(z) + _REST and z[surest] < 0 < z[_UNSEEN] - 3:
            surest = len(z) + _UNSEEN  # New levels have taken the place of the rare ones.
        return p_value, self._change(surest, z[surest] > 0)

    def _change(self, test: int, is_more: bool) -> str:
        bins, more = len(self.counts), "more" if is_more else "fewer"
        if test >= bins:
            named = [("lower", "higher"), ("less varied", "more varied")][test - bins][int(is_more)]
            return f"{named} {'text lengths' if self.column.kind == 'text' else 'values'}"
        if test >= bins + _MISSING:
            return f"{more} {'missing' if test == bins + _MISSING else 'unseen'} values"
        label = self.labels()[test]
        return f"{more} of {quote(label)}" if self.column.levels else f"{more} values {label}"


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
