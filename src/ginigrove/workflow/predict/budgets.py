"""Spending a budget on a table that comes a batch at a time."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.budgets import best_rows, period_numbers
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.learners.member import Floats
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted
from ginigrove.tables.columns.roles import read_days
from ginigrove.tables.table import joined_tables
from ginigrove.workflow.predict.batches import Batch
from ginigrove.workflow.predict.predictor import Predictor

Item = TypeVar("Item")

_DAYS = {"day": 1, "week": 7, "month": 30}


class Candidates(NamedTuple):
    """The rows of one batch that the budget would take if no other batch came."""

    places: NDArray[np.intp]
    merits: Floats
    periods: NDArray[Any] | None = None
    span: tuple[int, ...] = ()
    """The first and last day of the whole batch, under a budget by the period."""


def within_budget(
    predictor: Predictor, batches: Iterable[tuple[Item, Batch]], notices: list[Notice]
) -> Iterator[tuple[Item, Batch]]:
    """Yield the batches with the rows that any budget takes. They wait on disk to be ranked."""
    if predictor.rule.budget is None:
        yield from batches
        return
    with tempfile.TemporaryFile() as held:

        def hold() -> Iterator[Batch]:
            for pair in batches:
                pickle.dump(pair, held, pickle.HIGHEST_PROTOCOL)
                yield pair[1]

        spent = spend_budget(predictor.rule, find_candidates(predictor, hold()), notices)
        held.seek(0)
        for places in spent:
            item, batch = pickle.load(held)
            yield item, with_chosen(batch, places)


def find_candidates(predictor: Predictor, batches: Iterable[Batch]) -> list[Candidates]:
    """Score the batches, and return the candidates of each."""
    rule, found, times = predictor.rule, list[Candidates](), []
    assert rule.budget is not None
    for batch in batches:
        probability = predictor.predict(batch.inputs, batch.cost_columns).probability
        merits = rule.merit(np.asarray(probability), batch.cost_columns)
        if batch.times is None:
            places = np.flatnonzero(best_rows(merits, rule.budget))
            found.append(Candidates(places, merits[places]))
        else:
            found.append(Candidates(np.arange(len(merits)), merits))
            times.append(batch.times)
    if not times:
        return found
    # The dates are read together, since only some may show the order of day and month.
    table = joined_tables(times)
    days = read_days(table, table.frame.columns[0])
    for number, own in enumerate(np.split(days, np.cumsum([each.rows for each in times])[:-1])):
        merits, periods = found[number].merits, period_numbers(own, str(rule.parsed_goal.period))
        places = np.flatnonzero(best_rows(merits, rule.budget, periods))
        found[number] = Candidates(places, merits[places], periods[places], (own.min(), own.max()))
    return found


def spend_budget(
    rule: DecisionRule, batches: Sequence[Candidates], notices: list[Notice]
) -> list[NDArray[np.intp]]:
    """Return the places of the rows that the budget takes in each batch."""
    assert rule.budget is not None
    if not batches:
        return []
    periods = None
    if period := rule.parsed_goal.period:
        periods = np.concatenate([np.asarray(each.periods) for each in batches])
        days = int(np.ptp([day for each in batches for day in each.span])) + 1
        if 2 * days < _DAYS[period]:
            message = (
                f"These rows span {counted(days, 'day')}, and yet got the budget of a whole "
                f"{period}. The model keeps no count between calls, so give it a whole {period} "
                "at once, or decide on a budget for a shorter period."
            )
            notices.append(Notice(Code.SHORT_PERIOD, message, rule.time, days))
    taken = best_rows(np.concatenate([each.merits for each in batches]), rule.budget, periods)
    parts = np.split(taken, np.cumsum([len(each.places) for each in batches])[:-1])
    return [each.places[own] for each, own in zip(batches, parts, strict=True)]


def with_chosen(batch: Batch, places: NDArray[np.intp]) -> Batch:
    chosen = np.zeros(batch.inputs.matrix.n_rows, bool)
    chosen[places] = True
    return batch._replace(chosen=chosen)
