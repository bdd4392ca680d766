"""Holding out the latest rows: one period or several, each with the earlier rows to learn from."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.evaluation.budgets import period_numbers
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.roles import group_names, read_days, read_times, value_text
from ginigrove.tables.table import Table, numbered
from ginigrove.workflow.inputs.metadata import Levels
from ginigrove.workflow.inputs.options import TrainOptions

_LATER_SHARE, _BACKTEST_SHARE = 0.25, 0.5
_TIME_BLOCKS = 200
# A year comes first, or a word names the month or quarter, so that there is one way to read it.
_CLEAR_DATE = r"\d{4}(\D.*|\d\d|\d{4})|.*([^\W\d]{3}|[Qq]).*\d{4}.*"
_ZONE = r"(?i):\d\d(\.\d+)? ?([ap]m ?)?(z|utc|gmt|[-+]\d\d:?(\d\d)?)\s*$"
_NUMBER = r"[-+]?(\d{1,18}\.?\d*|\.\d+)(e\+?\d\d?)?"
_UNITS = {"h": "hours", "d": "days", "w": "weeks", "mo": "months", "y": "years"}


class Fold(NamedTuple):
    """The ascending numbers of the rows that one fold fits on, and of those that it holds out."""

    fitted: NDArray[np.intp]
    held_out: NDArray[np.intp]


class Periods(NamedTuple):
    """The folds that --time makes, from the earliest, and the span of each one's held-out rows."""

    folds: list[Fold]
    labels: list[str]
    gap: str | None
    times: pl.Series
    customers: NDArray[np.int64] | None = None
    """For each row, the number of its group or of its recurring id, if the table has either."""

    @property
    def held_out(self) -> NDArray[np.intp]:
        return np.sort(np.concatenate([fold.held_out for fold in self.folds]))

    def subgroups(self, n_rows: int) -> Levels:
        """Each row's period. The rows before the first have a level of their own."""
        codes = np.zeros(n_rows, np.intp)
        for code, fold in enumerate(self.folds, 1):
            codes[fold.held_out] = code
        return Levels(["earlier", *self.labels], codes)

    def units(self, by_blocks: bool, seed: int) -> NDArray[np.int64]:
        """Number the sets of rows to hold out together, so that they are as new as future rows.

        Rows of nearly the same time stay together if `by_blocks`. So do all the rows of a customer
        who was unknown before their period.
        """
        n_rows = len(self.times)
        chance = np.random.default_rng(seed).random(n_rows)
        units = np.argsort(np.lexsort((chance, self.times.to_physical().to_numpy())))
        if by_blocks:
            units = units * _TIME_BLOCKS // n_rows
        if self.customers is not None:
            is_new = np.zeros(n_rows, bool)
            for fitted, held_out in self.folds:
                is_new[held_out] = ~np.isin(self.customers[held_out], self.customers[fitted])
            units = np.where(is_new, -1 - self.customers, units)
        return np.unique(units, return_inverse=True)[1]

    def describe(self, learner: str) -> str:
        """Describe the held-out rows in words, when scored by a `learner` such as "forest"."""
        rows = f"the latest {counted(len(self.held_out), 'row')}"
        gap = "" if self.gap is None else f", after a gap of {self.gap}"
        if len(self.folds) > 1:
            each = f"each scored by a {learner} of the rows before it"
            return f"{rows}, in {len(self.folds)} periods, {each}{gap}"
        return (
            f"{rows}, scored by a {learner} of the {len(self.folds[0].fitted):,} earlier ones{gap}"
        )


def settled_rows(
    table: Table, whole: Table, column: str, options: TrainOptions
) -> tuple[NDArray[np.bool_], list[Notice]]:
    """Mark the rows whose labels have had the time of --gap to arrive, and say how many have not.

    `table` has the labelled rows of `whole`, whose last time stands in for --as-of.
    """
    is_local = options.as_of is not None and not _has_zone(options.as_of)
    times = read_times(table, column, local=is_local)
    end, named = times.max(), f"the last {quote(column)}"
    if options.as_of is not None:
        end, named = _moment(options.as_of, "--as-of", times, table), "--as-of"
    elif whole.rows > table.rows:
        with suppress(InputError):  # Rows without a label need no readable time.
            dated = whole.filter(group_names(whole, column).is_not_null().to_numpy())
            end = read_times(dated, column).max()
    limits, gap = _less_gap(pl.Series(column, [end]), str(options.gap))
    is_settled = (times <= limits[0]).to_numpy()
    where = f"less than {gap} before {named}, {value_text(end)}"
    if not is_settled.any():
        raise InputError(
            f"Every row of {table.source} is {where}, so its label may not have arrived. Give a "
            "shorter --gap or, if the labels were collected later, give that date with --as-of."
        )
    if not (late := int(np.count_nonzero(~is_settled))):
        return is_settled, []
    message = f"Left out {counted(late, 'row')} from {where}, as their labels may not have arrived."
    if options.as_of is None:
        message += " If the labels were collected later, give that date with --as-of."
    return is_settled, [Notice(Code.LATE_LABELS, message, column, late)]


def read_periods(table: Table, column: str, options: TrainOptions) -> Periods:
    times = read_times(table, column)
    distinct, firsts, rank, counts = np.unique(
        times.to_numpy(), return_index=True, return_inverse=True, return_counts=True
    )
    if len(distinct) < 2:
        raise InputError("Every row has the same time. Give --time another column.")
    moments, wanted = pl.Series(column, distinct), options.backtest or 1
    from_here = np.cumsum(counts[::-1])[::-1]

    openings = np.arange(1, len(distinct))
    if period := options.goal_or_default.period:
        # A period that was cut in two would get its whole budget for a part of its rows.
        numbers = period_numbers(read_days(table, column)[firsts], period)
        openings = openings[np.diff(np.maximum.accumulate(numbers)) > 0]
        if len(openings) < wanted:
            raise InputError(
                f"The goal {options.goal} is tested on whole {period}s, so the rows must span "
                f"{wanted + 1} or more. Add rows, or give a budget for a shorter period."
            )

    def start_of(latest_rows: float) -> int:
        """Return the index of the distinct time from which about `latest_rows` rows remain."""
        return int(openings[np.abs(from_here[openings] - latest_rows).argmin()])

    # Times are ordered in UTC, but are named, and cut, by the clocks of their own zones.
    local = read_times(table, column, local=True) if times.dtype.is_temporal() else times
    clocks = local.gather(firsts)
    first = start_of(len(rank) * (_LATER_SHARE if wanted == 1 else _BACKTEST_SHARE))
    if options.cutoff is not None:
        first = _count_before(
            moments if _has_zone(options.cutoff) else clocks, options.cutoff, table
        )
    starts = [first, *(start_of(from_here[first] * (1 - n / wanted)) for n in range(1, wanted))]
    if starts != sorted(set(starts)):
        raise InputError(
            f"The later rows have too few distinct {period or 'time'}s in {quote(column)} for "
            f"{wanted} periods of like size. Give a smaller --backtest, or an earlier --cutoff."
        )
    ends, gap = starts, None
    if options.gap is not None:
        limits, gap = _less_gap(moments.gather(starts), options.gap)
        ends = np.searchsorted(distinct, limits.to_numpy()).tolist()
        if not ends[0]:
            raise InputError(f"A --gap of {gap} leaves no rows to learn from. Give a shorter one.")
    folds, labels = [], []
    for end, (start, stop) in zip(ends, pairwise([*starts, len(distinct)]), strict=True):
        is_held_out = (start <= rank) & (rank < stop)
        folds.append(Fold(np.flatnonzero(rank < end), np.flatnonzero(is_held_out)))
        span = dict.fromkeys(value_text(clocks[place]) for place in (start, stop - 1))
        labels.append(" to ".join(span))
    return Periods(folds, labels, gap, times)


def _has_zone(moment: Any) -> bool:
    return bool(re.search(_ZONE, str(moment)))


def _count_before(moments: pl.Series, cutoff: Any, table: Table) -> int:
    """Count the first `moments` that come before the cutoff. Some must, and not all."""
    before = int((moments.cum_max() < _moment(cutoff, "--cutoff", moments, table)).sum())
    if not 0 < before < len(moments):
        side = "from it on" if before else "before it"
        raise InputError(f"--cutoff {str(cutoff).strip()} leaves no rows {side}: {_span(moments)}.")
    return before


def _moment(given: Any, flag: str, times: pl.Series, table: Table) -> Any:
    """Read the value of `flag` as a date or as a number, whichever `times` holds."""
    text, are_dates = str(given).strip(), times.dtype.is_temporal()
    spelling = "a date with its year first, as in 2024-07-01" if are_dates else "a number"
    unread = InputError(f"{flag} is {quote(text)}. Give {spelling}: {_span(times)}.")
    if not re.fullmatch(_CLEAR_DATE if are_dates else _NUMBER, text):
        raise unread
    if not are_dates:
        return int(text) if text.isdigit() else float(text)
    options = replace(table.options, date_order="ymd", missing=())
    try:
        moment = read_times(numbered(pl.DataFrame({"at": [text]}), "", options=options), "at")[0]
    except InputError:
        raise unread from None
    if not isinstance(moment, datetime):
        raise unread
    return moment


def _span(times: pl.Series) -> str:
    return f"{quote(times.name)} runs from {value_text(times.min())} to {value_text(times.max())}"


def _less_gap(starts: pl.Series, gap: str) -> tuple[pl.Series, str]:
    """Return each of `starts` less the gap, and the gap in words."""
    if not starts.dtype.is_temporal():
        if not re.fullmatch(r"\s*\d+(\.\d*)?\s*", gap):
            raise InputError(
                f"--gap is {quote(gap)}. {quote(starts.name)} holds numbers, so give a number in "
                "its own unit."
            )
        return starts - (float(gap) if "." in gap else int(gap)), gap.strip()
    match = re.fullmatch(r"\s*(\d{1,5})\s*([a-z]*)\s*", gap.lower())
    for unit, word in _UNITS.items() if match else ():
        if match and word.startswith(spelled := match[2] or "d") and spelled.startswith(unit):
            count = int(match[1])
            return starts.dt.offset_by(f"-{count}{unit}"), counted(count, word[:-1])
    raise InputError(f"--gap is {quote(gap)}. Give a length such as 12h, 30d, 2w, 3mo or 1y.")
