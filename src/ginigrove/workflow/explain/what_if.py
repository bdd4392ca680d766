"""The nearest value of one column at which a row's decision changes, with all else held fixed.

Along a number, trees give steps and a logistic model gives straight pieces. So the decision is
tried on each side of every cut and knot, and then narrowed down within the piece where it changes.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.forest.explain.steps import StepFinder
from ginigrove.forest.matrix import Matrix
from ginigrove.learners.boosted import BoostedMember
from ginigrove.learners.forest import ForestMember, forest_log_odds
from ginigrove.learners.logistic import LogisticMember, interpolated
from ginigrove.learners.member import Floats, Inputs, class_shares
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote
from ginigrove.runtime.threads import blocks
from ginigrove.tables.columns.schema import Column
from ginigrove.tables.names import ColumnFinder
from ginigrove.workflow.predict.batches import Batch
from ginigrove.workflow.predict.predictor import Prediction, Predictor

_CELLS_AT_ONCE = 1_000_000
_DIGITS = 6  # A column with no few decimals is tried in steps of a millionth of its spread.
_POINTS, _MOST_ROUNDS = 256, 8
Curve = Callable[[Floats], Floats]


def what_if_columns(predictor: Predictor, names: Iterable[str]) -> list[Column]:
    """Find the columns that --what-if names, and refuse any for which it has no answer."""
    used = {column.name: column for column in predictor.schema.used}
    finder = ColumnFinder(list(used), "those that the model learns from")
    columns = [used[name] for name in dict.fromkeys(finder.find(n, "--what-if") for n in names)]
    if columns and predictor.rule.budget is not None:
        raise InputError(
            f"Under the goal {predictor.rule.goal}, a row's decision depends on the other rows. "
            "For --what-if, set a threshold with `ginigrove decide`, as in --goal top:5%."
        )
    for column in columns:
        if column.large or column.kind not in ("number", "category"):
            held = {"date": "dates", "text": "free text"}.get(column.kind, "very large integers")
            raise InputError(
                f"{quote(column.name)} holds {held}. Give --what-if a number or a category."
            )
    return columns


def what_if(predictor: Predictor, batch: Batch, now: Prediction, column: Column) -> NDArray[Any]:
    """Return each row's nearest value that changes its decision `now`, masked where none does."""
    place = list(predictor.schema.origins.values()).index(column.name)
    if column.levels:
        return _nearest_levels(predictor, batch, now, column, place)
    search = _NumberSearch(predictor, batch, column, place)
    found = np.array([search.nearest(row, own) for row, own in enumerate(now.outcomes)])
    values = np.nan_to_num(found).astype(np.int64 if search.is_whole else np.float64)
    return np.ma.array(values, mask=np.isnan(found))


def _nearest_levels(
    predictor: Predictor, batch: Batch, now: Prediction, column: Column, place: int
) -> NDArray[Any]:
    """Choose, of the levels that change a row's decision, the one that moves its chances least."""
    n_levels, found = len(column.levels), []
    width = max(batch.inputs.matrix.n_columns, len(predictor.classes))
    for some in blocks(len(now.codes), max(_CELLS_AT_ONCE // (n_levels * width), 1)):
        rows = np.arange(some.start, some.stop).repeat(n_levels)
        inputs = batch.inputs.take(rows)
        inputs.matrix.cells[:, place] = np.arange(len(rows)) % n_levels
        tried = predictor.predict(inputs, {n: own[rows] for n, own in batch.cost_columns.items()})
        moved = np.abs(_chances(tried) - _chances(now)[rows]).sum(axis=1)
        moved = np.where(tried.outcomes != now.outcomes[rows], moved, np.inf).reshape(-1, n_levels)
        found.append(np.where(np.isfinite(moved).any(axis=1), moved.argmin(axis=1), n_levels))
    return np.array([*column.levels, None], object)[np.concatenate(found)]


def _chances(prediction: Prediction) -> Floats:
    own = prediction.by_class if prediction.probability is None else prediction.probability
    return np.reshape(np.asarray(own), (len(prediction.codes), -1))


class _NumberSearch:
    """Searches along one column. A value is a whole number of ticks, such as cents."""

    def __init__(self, predictor: Predictor, batch: Batch, column: Column, place: int) -> None:
        assert column.profile is not None
        self._predictor, self._costs, self._place = predictor, batch.cost_columns, place
        cuts, counts = column.profile.cuts, np.cumsum(column.profile.counts[:-1])
        decimals = column.profile.decimals
        if decimals is None:
            spread = cuts[-3] - cuts[1] if len(cuts) > 4 else cuts[-2] - cuts[0]
            decimals = _DIGITS - math.floor(math.log10(np.clip(spread or 1.0, 1e-290, 1e290)))
        self._decimals = decimals
        self.is_whole = decimals == 0 and max(-cuts[0], cuts[-1]) < 2**53
        # A missing cell has no nearest value, so its search starts from the usual one.
        usual = cuts[max(int(counts.searchsorted(counts[-1] / 2)) - 1, 0)]
        cells = batch.inputs.matrix.take_rows(slice(None))
        self._origins = cells[:, place] = np.nan_to_num(cells[:, place], nan=usual)
        self._matrix = Matrix(cells, batch.inputs.matrix.levels)
        blend, inputs = predictor.blend, Inputs(self._matrix, batch.inputs.texts)
        self._log_odds = [member.log_odds(inputs, 1) for member in blend.members]
        self._finders = {
            member.kind: StepFinder(member.trees, len(member.offsets) + 1)
            if isinstance(member, BoostedMember)
            else StepFinder(member.forest.trees, member.n_classes)
            for member in blend.members
            if isinstance(member, ForestMember | BoostedMember)
        }
        self._priced = [name for name, own in predictor.cost_columns.items() if own == column.name]
        # The scores are flat beyond the training values, and so only a cost needs limits.
        self._range = (max(cuts[0], 0.0), cuts[-2]) if self._priced else None
        self._markers = predictor.schema.missing_numbers

    def nearest(self, row: int, outcome: int) -> float:
        """Return the nearest value at which the row has another `outcome`, or NaN."""
        origin, (breaks, scores) = self._origins[row], self._scores_along(row)

        def changes(ticks: Floats) -> NDArray[np.bool_]:
            values = self._values(ticks)
            decided = self._predictor.decide(scores(values), self._costs_at(row, values))
            return (decided.outcomes != outcome) & ~np.isin(values, self._markers)

        ticks = self._ticks_around(np.concatenate([breaks, [origin], self._markers]))
        changed, values = changes(ticks), self._values(ticks)
        sides = np.flatnonzero(values <= origin)[::-1], np.flatnonzero(values >= origin)
        found = [_first_change(ticks[own], changed[own], changes) for own in sides]
        ends = self._values(np.array([tick for tick in found if tick is not None]))
        return float(min(ends, key=lambda value: abs(value - origin), default=math.nan))

    def _values(self, ticks: Floats) -> Floats:
        # Dividing by a whole power of ten gives the float that the decimal would be read as.
        return ticks / 10.0**self._decimals if self._decimals > 0 else ticks * 10.0**-self._decimals

    def _ticks_around(self, breaks: Floats) -> Floats:
        """Return the ticks on either side of each of `breaks`, in order."""
        if self._range:
            breaks = np.append(breaks, np.linspace(*self._range, _POINTS))
        with np.errstate(over="ignore"):
            below = np.floor(breaks * 10.0**self._decimals)
        below += self._values(below + 1) <= breaks
        below -= self._values(below) > breaks
        ticks = np.unique([below, below + 1])
        ticks = ticks[np.isfinite(ticks)]
        if self._range:
            values = self._values(ticks)
            ticks = ticks[(values >= self._range[0]) & (values <= self._range[1])]
        return ticks

    def _costs_at(self, row: int, values: Floats) -> Mapping[str, Floats]:
        return {
            name: values if name in self._priced else np.full(len(values), own[row])
            for name, own in self._costs.items()
        }

    def _scores_along(self, row: int) -> tuple[Floats, Curve]:
        """Return where the row's raw scores jump or bend, and those scores at any values."""
        blend, breaks, curves = self._predictor.blend, [np.empty(0)], list[Curve]()
        for member, log_odds in zip(blend.members, self._log_odds, strict=True):
            rise: Curve = partial(_flat, log_odds.shape[1])
            if isinstance(member, LogisticMember):
                knots, terms = member.curve(self._place)
                breaks.append(knots)
                rise = partial(interpolated, knots, terms)
            elif member.kind in self._finders:
                steps = self._finders[member.kind].steps(self._matrix, row, self._place)
                breaks.append(steps.starts[1:])
                if blend.lone_forest:
                    return breaks[-1], steps.at
                if isinstance(member, BoostedMember):
                    rise = steps._replace(shares=member.scale * steps.shares[:, :-1]).at
                else:
                    rise = steps._replace(shares=forest_log_odds(steps.shares)).at
            offset = log_odds[row] - rise(self._origins[row : row + 1])
            curves.append(partial(_shifted, rise, offset))

        def scores(values: Floats) -> Floats:
            return class_shares(blend.summed(curve(values) for curve in curves))

        return np.concatenate(breaks), scores


def _first_change(
    ticks: Floats, changed: NDArray[np.bool_], changes: Callable[[Floats], NDArray[np.bool_]]
) -> float | None:
    """Return the first tick that changes the decision, looking also between the given `ticks`."""
    if not changed.any():
        return None
    first = int(changed.argmax())
    for _ in range(_MOST_ROUNDS):
        if not first or abs(ticks[first] - ticks[first - 1]) <= 1:
            break
        ticks = np.rint(np.linspace(ticks[first - 1], ticks[first], _POINTS))
        first = int(changes(ticks).argmax())
    return float(ticks[first])


def _flat(n_outputs: int, values: Floats) -> Floats:
    return np.zeros((len(values), n_outputs))


def _shifted(curve: Curve, offset: Floats, values: Floats) -> Floats:
    return curve(values) + offset
