"""The best cut for a goal, found exactly among all distinct scores."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ginigrove.evaluation.floors import meets_floor, nearest_floor
from ginigrove.evaluation.goals import (
    Cost,
    FBeta,
    Floor,
    Goal,
    Top,
    check_two_class_goal,
    parse_goal,
)
from ginigrove.evaluation.groups import Groups
from ginigrove.evaluation.intervals import wilson
from ginigrove.evaluation.results import FloorCheck
from ginigrove.evaluation.sample import Sample
from ginigrove.metrics import formulas
from ginigrove.metrics.formulas import RATES, Counts, rate, ratio
from ginigrove.metrics.inputs import Array, rescaled
from ginigrove.metrics.sweep import Sweep
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.threads import blocks

# So many cuts are scored at a time, so that a formula's temporaries stay in cache.
_BLOCK = 1 << 15


@dataclass(frozen=True)
class Objective:
    """The goal and settings that decide a cut.

    A `confidence` of None takes floors at face value.
    """

    goal: Goal
    confidence: float | None
    prevalence: float | None = None
    units: tuple[float, float] = (1.0, 1.0)
    """What one independent success of a floor's rate, and one failure, add to the counts."""
    least_rate: float = 0.0
    """What a floor's own rate must also reach, at face value."""

    @property
    def needs_evidence(self) -> bool:
        return isinstance(self.goal, Floor) and self.confidence is not None


class ChosenCut(NamedTuple):
    """The best cut, and the objective that it follows.

    That objective has the nearest floor in place of one that the rows cannot support.
    """

    cut: int
    objective: Objective
    floor: FloorCheck | None = None
    warnings: tuple[Notice, ...] = ()


def choose_cut(
    sweep: Sweep,
    objective: Objective,
    is_positive: Array,
    scores: Array,
    groups: Groups,
    weights: Array | None = None,
) -> ChosenCut:
    """The best cut of a sweep, given also the rows that the sweep was made from."""
    sample = Sample(groups, None if weights is None else rescaled(weights))
    return _search(sweep, with_evidence(objective, sweep, is_positive, scores, sample))


def with_evidence(
    objective: Objective, sweep: Sweep, is_positive: Array, scores: Array, sample: Sample
) -> Objective:
    """Return the objective with `units` set, so that a floor allows for groups and weights."""
    if sample.is_simple or not objective.needs_evidence:
        return objective
    assert isinstance(objective.goal, Floor)
    flagged = scores >= sweep.threshold_at(_search(sweep, replace(objective, confidence=None)).cut)
    units = sample.rates(is_positive, flagged).cautious_units(objective.goal.metric)
    return replace(objective, units=units)


def _search(sweep: Sweep, objective: Objective) -> ChosenCut:
    goal = objective.goal
    check_two_class_goal(goal)
    if not goal.has_threshold:
        raise InputError(
            f"The goal {goal} sets no threshold. Use it with ginigrove.train, or give a goal such "
            "as cost:fp=1,fn=20 or top:5%."
        )
    if not sweep.has_both_classes():
        message = "The rows hold only one class, so they cannot choose a threshold."
        cut = len(sweep.scores) if sweep.tp[-1] else 0
        return ChosenCut(cut, objective, None, (Notice(Code.ONE_CLASS, message),))
    if isinstance(goal, Floor):
        return search_floor(sweep, objective)
    cut, best = 0, -np.inf
    for block in blocks(len(sweep.tp), _BLOCK):
        utility = _utility(sweep.counts_at(block), objective)
        if utility.max() > best:
            cut, best = block.start + int(utility.argmax()), utility.max()
    return ChosenCut(cut, objective, None, _extreme_cut_warnings(sweep, cut, goal))


def best_cuts(counts: Counts, objective: Objective) -> Array:
    """Return the best cut in each row of counts. Of equal cuts, it is the one that flags fewest."""
    goal, prevalence = objective.goal, objective.prevalence
    if not isinstance(goal, Floor):
        return _utility(counts, objective).argmax(axis=1)
    units = objective.units
    eligible = meets_floor(counts, replace(goal, floor=objective.least_rate), None, prevalence)
    allowed = eligible & meets_floor(counts, goal, objective.confidence, prevalence, units)
    unmet = ~allowed.any(axis=1)
    if unmet.any():
        successes, failures = RATES[goal.metric](counts.at(unmet))
        successes, failures = successes / units[0], failures / units[1]
        bound = np.nan_to_num(
            wilson(ratio(successes, successes + failures), successes + failures)[0]
        )
        bound += eligible[unmet]  # Eligible cuts rank above all others.
        allowed[unmet] = bound == bound.max(axis=1, keepdims=True)
    partner = np.where(allowed, RATES[goal.optimises](counts)[0], -1.0)
    tied = partner == partner.max(axis=1, keepdims=True)
    return np.where(tied, counts.tp + counts.tn, -1.0).argmax(axis=1)


def search_floor(sweep: Sweep, objective: Objective, metric_name: str = "") -> ChosenCut:
    """Find the best cut that meets the objective's floor, or else the nearest floor that it can.

    A warning calls the floor's rate `metric_name`, if that is given.
    """
    goal, units = objective.goal, objective.units
    assert isinstance(goal, Floor)
    counts = Counts.along(sweep.tp[None], sweep.fp[None])
    confidence, prevalence = objective.confidence, objective.prevalence
    if meets_floor(counts, goal, confidence, prevalence, units).any():
        cut = int(best_cuts(counts, objective)[0])
        check = FloorCheck(goal.metric, goal.floor, confidence, True, None)
        return ChosenCut(cut, objective, check, _extreme_cut_warnings(sweep, cut, goal))
    nearest = nearest_floor(counts, goal, confidence, prevalence, units)
    # Whoever asks for more of a rate must not get less of it than the best F1 gives.
    default = _search(sweep, replace(objective, goal=parse_goal("f1"))).cut
    least = np.nan_to_num(rate(goal.metric, sweep.counts_at(default).restated(prevalence)))
    followed = replace(objective, goal=nearest or goal, least_rate=float(least))
    cut = int(best_cuts(counts, followed)[0])
    lower, setting = "They support no lower floor either", "the one that comes closest"
    if nearest:
        lower = f"The nearest floor they support is {metric_name or goal.metric}>={nearest.floor:g}"
        if meets_floor(counts, nearest, confidence, prevalence, units)[0, cut]:
            setting = "set for that"
    surety = "" if confidence is None else f" with {100 * confidence:g}% confidence"
    message = f"These rows cannot support {goal}{surety}. {lower}, and the threshold is {setting}."
    check = FloorCheck(
        goal.metric, goal.floor, confidence, False, nearest.floor if nearest else None
    )
    return ChosenCut(cut, followed, check, (Notice(Code.FLOOR_UNSUPPORTED, message),))


def _utility(counts: Counts, objective: Objective) -> Array:
    """How well each cut serves a goal that is not a floor. Higher is better."""
    goal, counts = objective.goal, counts.restated(objective.prevalence)
    if isinstance(goal, FBeta):
        utility = formulas.fbeta(counts, goal.beta)
    elif isinstance(goal, Cost):
        utility = -formulas.cost(counts, goal.fp, goal.fn)
    elif isinstance(goal, Top):
        flagged = rate("flagged", counts)
        utility = np.where(flagged <= goal.share * (1 + 1e-12), flagged, -1.0)
    else:
        utility = (formulas.mcc if goal.text == "mcc" else formulas.balanced_accuracy)(counts)
    return np.where(np.isnan(utility), 0.0, utility)


def _extreme_cut_warnings(sweep: Sweep, cut: int, goal: Goal) -> tuple[Notice, ...]:
    if 0 < cut < len(sweep.scores):
        return ()
    message = f"The best threshold for {goal} flags {'every' if cut else 'no'} row."
    if isinstance(goal, Top) and not cut:
        message += " The rows with the highest score already exceed that share; raise it."
    return (Notice(Code.FLAGS_ALL if cut else Code.FLAGS_NONE, message),)
