"""Which levels and values so few rows hold that they could point to a person."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from ginigrove.tables.columns.schema import Column, Profile

FEWEST_ROWS = 20
"""A level or an amount is rare if fewer rows than this hold it."""
RARE_LEVEL, RARE_LEVELS = "(a rare level)", "(rare levels)"
_FEW_LEVELS = 12  # A column with no more levels than this lists kinds, and not people.
_MONTH = re.compile(r"(19|20)\d\d-(0[1-9]|1[0-2])")


def rare_subgroups(rows_by_level: dict[str, int]) -> set[str]:
    """The rare levels of a `--by` column. A month names no one, so it is never rare."""
    if len(rows_by_level) <= _FEW_LEVELS:
        return set()
    small = (level for level, rows in rows_by_level.items() if rows < FEWEST_ROWS)
    return {level for level in small if not _MONTH.fullmatch(level)}


def rare_levels(column: Column) -> set[str]:
    """The levels of a model's column that were rare in training."""
    if len(column.levels) <= _FEW_LEVELS or column.profile is None:
        return set()
    common: Sequence[float] | None = column.profile.common
    if common is None:
        # Formats 1 and 2 count only the commonest levels, so any other level may be rare.
        counted = zip(column.profile.cuts, column.profile.counts, strict=False)
        common = [code for code, rows in counted if rows >= FEWEST_ROWS]
    return set(column.levels) - {column.levels[int(code)] for code in common}


def with_round_ends(profile: Profile) -> Profile:
    """Round the least and greatest value of a numeric profile outward, so that neither is exact.

    They are rounded to the second digit of the range of the inner cuts, so rounding them again
    changes nothing. A greatest value that is not rare stays, with its own bin.
    """
    cuts, counts, positives = list(profile.cuts), profile.counts, profile.positives
    spread = cuts[-3] - cuts[1] if len(cuts) > 4 else 0.0
    if not 0 < spread < math.inf:
        return profile
    digits = 1 - math.floor(math.log10(spread))
    cuts[0] = _rounded(cuts[0], digits, ROUND_FLOOR)
    if counts[-3] < FEWEST_ROWS and (high := _rounded(cuts[-2], digits, ROUND_CEILING)) > cuts[-2]:
        cuts[-2:] = high, math.nextafter(high, math.inf)
        counts, positives = _top_bin_merged(counts), positives and _top_bin_merged(positives)
    if tuple(cuts) == profile.cuts or not math.isfinite(cuts[-1] - cuts[0]):
        return profile
    return replace(profile, cuts=tuple(cuts), counts=counts, positives=positives)


def _rounded(value: float, digits: int, direction: str) -> float:
    whole = Decimal(repr(value)).scaleb(digits).to_integral_value(direction)
    return float(whole.scaleb(-digits)) + 0.0


def _top_bin_merged(counts: tuple[int, ...]) -> tuple[int, ...]:
    """The counts, with those of the greatest value moved to the bin below it."""
    *lower, below, greatest, above, missing = counts
    return (*lower, below + greatest, 0, above, missing)
