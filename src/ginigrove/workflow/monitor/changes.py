"""A column's shift in plain words, and the names of its bins."""

import numpy as np
from numpy.typing import NDArray

from ginigrove.report.words import percent
from ginigrove.runtime.text import quote
from ginigrove.tables.columns.rare import RARE_LEVEL, rare_levels
from ginigrove.tables.columns.schema import Column

Floats = NDArray[np.float64]

REST, MISSING, UNSEEN = -3, -2, -1
"""The last bins of a column. A category's rest has the levels that have no bin of their own."""


def bin_labels(column: Column) -> list[str]:
    """Return the names of a column's bins, which name no rare level."""
    assert column.profile is not None
    cuts, levels = column.profile.cuts, column.levels
    if levels:
        rare, watched = rare_levels(column), (levels[int(cut)] for cut in cuts)
        named = [*(RARE_LEVEL if level in rare else level for level in watched), "(others)"]
    elif not cuts:
        named = ["(present)"]
    elif column.kind == "date":
        month = np.datetime64(int(cuts[0]), "D").astype("datetime64[M]")
        named = [f"before {month}", f"from {month}"]
    else:
        ends = list(map(_number, cuts[:-1]))
        between = (f"from {end}" for end in ends[:-1])
        named = [f"below {ends[0]}", *between, ends[-1], f"above {ends[-1]}"]
    return [*named, "(missing)", "(unseen)"]


def describe(
    column: Column, expected: Floats, found: Floats, surest: int, takeover: int | None
) -> tuple[str, str]:
    """Say which way a column has changed, and give the shares that show it.

    `surest` is the bin whose share has changed most surely, or lies beyond the bins.
    """
    place = surest if takeover is None else takeover
    from_end, labels = place - len(found), bin_labels(column)
    if from_end in (MISSING, UNSEEN) or column.levels:
        more = "more" if found[place] > expected[place] else "fewer"
        kinds = {REST: "of the rarer levels", MISSING: "missing values", UNSEEN: "unseen values"}
        usual = ("" if takeover is None else "at most ") + percent(expected[place])
        detail = f"{percent(found[place])} of the rows, against {usual} in training"
        return f"{more} {kinds.get(from_end, f'of {quote(labels[place])}')}", detail
    if not (len(labels) > 3 and found[:MISSING].any() and expected[:MISSING].any()):
        return describe(column, expected, found, len(found) + MISSING, None)
    if column.kind == "date":
        if found[0] < abs(found[MISSING] - expected[MISSING]):
            return describe(column, expected, found, len(found) + MISSING, None)
        return "dates before all of training", f"{percent(found[0])} are {labels[0]}"
    return _of_numbers(column, *(own[:MISSING] / own[:MISSING].sum() for own in (expected, found)))


def _of_numbers(column: Column, expected: Floats, found: Floats) -> tuple[str, str]:
    """Describe a shift by how the share of values below each cut has changed."""
    assert column.profile is not None
    ends, noun = list(map(_number, column.profile.cuts[:-1])), "values"
    if column.kind == "text":
        noun = "text lengths"
    before, after = expected.cumsum()[:-1], found.cumsum()[:-1]
    rise, fall = int((before - after).argmax()), int((after - before).argmax())
    up, down = before[rise] - after[rise], after[fall] - before[fall]
    above = [*(f"{end} or more" for end in ends), f"above {ends[-1]}"]
    below = [*(f"below {end}" for end in ends), f"{ends[-1]} or less"]
    if up > 2 * down:
        way, where, now, then = "higher", above[rise], 1 - after[rise], 1 - before[rise]
    elif down > 2 * up:
        way, where, now, then = "lower", below[fall], after[fall], before[fall]
    else:
        low, high = sorted((rise, fall))
        way, where = (
            "more varied" if fall < rise else "less varied",
            f"{above[low]} and {below[high]}",
        )
        now, then = after[high] - after[low], before[high] - before[low]
    now, then = (round(float(share), 12) for share in (now, then))
    return f"{way} {noun}", f"{percent(now)} are {where}, against {percent(then)} in training"


def _number(cut: float) -> str:
    return f"{cut:,.0f}" if 1e4 <= abs(cut) < 1e15 else f"{cut:.4g}"
