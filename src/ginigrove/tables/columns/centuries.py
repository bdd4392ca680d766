"""The century of a two-digit year, such as the 39 of 16-Mar-39."""

import datetime
import re
from collections.abc import Iterable

from ginigrove.tables.columns.schema import Column

_BIRTH = re.compile(r"(?i)birth|(?<![a-z])(?:d\.?o\.?b|born)(?![a-z])|geburt|생년|생일")


def year_range(years: Iterable[int]) -> tuple[int, int] | None:
    """The first and last year, leaving out stand-ins for "unknown" such as 1900 and 9999."""
    real = [year for year in years if 1900 < year < 2099]
    return (min(real), max(real)) if real else None


def full_years(
    name: str, short: set[int], long: set[int], trained: Column | None
) -> tuple[dict[int, int], list[int]]:
    """Return the full year for each `short` one in a column, and the full years that are a guess.

    In training, the column's `long` years decide if they outnumber those, and otherwise the gaps
    between its short ones. With a `trained` column, the other cells play no part.
    """
    known = trained.years if trained else year_range(long) if len(long) > len(short) else None
    full, guessed = {}, []
    if known:
        for year in sorted(short):
            options = (2000 + year, 1900 + year)
            distance = {each: max(known[0] - each, each - known[1], 0) for each in options}
            full[year], other = sorted(options, key=distance.__getitem__)
            if distance[other] <= 4 * distance[full[year]]:
                guessed.append(full[year])
        return full, guessed
    now, is_birth = datetime.date.today().year, bool(_BIRTH.search(name))
    # The century turns in the first gap of six years from now on, or else in one just past.
    turns = [*range(now, now + (5 if is_birth else 36)), *range(now, now - 10, -1)]
    clear = [turn for turn in turns if short.isdisjoint((turn + n) % 100 for n in range(-2, 4))]
    # A model that has no range was trained with the turn after 2068.
    last = 2068 if trained else (clear or [now])[0]
    full = {year: last - (last - year) % 100 for year in sorted(short)}
    earliest, latest = (now - 95, now) if is_birth else (now - 65, now + 10)
    return full, [year for year in full.values() if not earliest <= year <= latest]
