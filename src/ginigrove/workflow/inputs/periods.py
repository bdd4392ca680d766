"""Holding out the latest rows: one period or several, each with the earlier rows to learn from."""

import math
import re
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.roles import read_times, value_text
from ginigrove.tables.table import Table, numbered
from ginigrove.workflow.inputs.metadata import Levels
from ginigrove.workflow.inputs.options import TrainOptions

_LATER_SHARE, _BACKTEST_SHARE = 0.25, 0.5
_YEAR_FIRST, _NUMBER = r"\d{4}([-/.]\d.*|\d\d|\d{4})", r"[-+]?(\d{1,18}\.?\d*|\.\d+)(e\+?\d\d?)?"
_UNITS = {"h": "hours", "d": "days", "w": "weeks", "mo": "months", "y": "years"}


class Fold(NamedTuple):
    """Ascending row numbers."""

    fitted: NDArray[np.intp]
    held_out: NDArray[np.intp]


class Periods(NamedTuple):
    """The folds that --time makes, from the earliest, and the span of each one's held-out rows."""

    folds: list[Fold]
    labels: list[str]
    gap: str | None
    times: pl.Series

    @property
    def held_out(self) -> NDArray[np.intp]:
        return np.sort(np.concatenate([fold.held_out for fold in self.folds]))

    def subgroups(self, n_rows: int) -> Levels:
        """Each row's period. The rows before the first have a level of their own."""
        codes = np.zeros(n_rows, np.intp)
        for code, fold in enumerate(self.folds, 1):
            codes[fold.held_out] = code
        return Levels(["earlier", *self.labels], codes)

    def describe(self, learner: str) -> str:
        """The held-out rows in words, when scored by a `learner` such as "forest"."""
        rows = f"the latest {counted(len(self.held_out), 'row')}"
        gap = "" if self.gap is None else f", after a gap of {self.gap}"
        if len(self.folds) > 1:
            each = f"each scored by a {learner} of the rows before it"
            return f"{rows}, in {len(self.folds)} periods, {each}{gap}"
        return (
            f"{rows}, scored by a {learner} of the {len(self.folds[0].fitted):,} earlier ones{gap}"
        )


def read_periods(table: Table, column: str, options: TrainOptions) -> Periods:
    times = read_times(table, column)
    distinct, rank, counts = np.unique(times.to_numpy(), return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        raise InputError("Every row has the same time. Give --time another column.")
    moments, wanted = pl.Series(column, distinct), options.backtest or 1
    from_here = np.cumsum(counts[::-1])[::-1]

    def start_of(latest_rows: float) -> int:
        """Equal times are never divided."""
        return 1 + int(np.abs(from_here[1:] - latest_rows).argmin())

    first = start_of(len(rank) * (_LATER_SHARE if wanted == 1 else _BACKTEST_SHARE))
    if options.cutoff is not None:
        first = _count_before(moments, options.cutoff, table)
    starts = [start_of(from_here[first] * (1 - done / wanted)) for done in range(wanted)]
    if len(set(starts)) < wanted:
        raise InputError(
            f"The later rows have too few distinct times in {quote(column)} for {wanted} periods "
            "of like size. Give a smaller --backtest, or an earlier --cutoff."
        )
    ends, gap = starts, None
    if options.gap is not None:
        length = options.gap
        if isinstance(length, timedelta):
            hours = math.ceil(length / timedelta(hours=1))
            length = f"{hours}h" if hours % 24 else f"{hours // 24}d"
        limits, gap = _less_gap(moments.gather(starts), str(length))
        ends = np.searchsorted(distinct, limits.to_numpy()).tolist()
        if not ends[0]:
            raise InputError(f"A --gap of {gap} leaves no rows to learn from. Give a shorter one.")
    folds, labels = [], []
    for end, (start, stop) in zip(ends, pairwise([*starts, len(distinct)]), strict=True):
        is_held_out = (start <= rank) & (rank < stop)
        folds.append(Fold(np.flatnonzero(rank < end), np.flatnonzero(is_held_out)))
        span = dict.fromkeys(value_text(moments[place]) for place in (start, stop - 1))
        labels.append(" to ".join(span))
    return Periods(folds, labels, gap, times)


def _count_before(moments: pl.Series, cutoff: Any, table: Table) -> int:
    """How many of the ascending `moments` come before the cutoff: some, and not all."""
    text, are_dates = str(cutoff).strip(), moments.dtype.is_temporal()
    span = f"{quote(moments.name)} runs from {value_text(moments[0])} to {value_text(moments[-1])}"
    spelling = "a date with its year first, as in 2024-07-01" if are_dates else "a number"
    unread = InputError(f"--cutoff is {quote(text)}. Give {spelling}: {span}.")
    if not re.fullmatch(_YEAR_FIRST if are_dates else _NUMBER, text):
        raise unread
    moment: Any = int(text) if text.isdigit() else text if are_dates else float(text)
    if are_dates:
        options = replace(table.options, date_order="ymd", missing=())
        try:
            moment = read_times(numbered(pl.DataFrame({"at": [text]}), "", options=options), "at")[
                0
            ]
        except InputError:
            raise unread from None
        if not isinstance(moment, datetime):
            raise unread
    if not 0 < (before := int((moments < moment).sum())) < len(moments):
        side = "from it on" if before else "before it"
        raise InputError(f"--cutoff {text} leaves no rows {side}: {span}.")
    return before


def _less_gap(starts: pl.Series, gap: str) -> tuple[pl.Series, str]:
    """The times before which a row's label had arrived, and the gap in words."""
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
