"""The best cut for a goal, found exactly among all distinct scores."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.evaluation.floors import meets_floor, nearest_floor
from ginigrove.evaluation.goals import (
    DEFAULT_GOAL,
    FLOOR_PARTNERS,
    ClassCosts,
    Cost,
    FBeta,
    Floor,
    Goal,
    Highest,
    Top,
    parse_goal,
)
from ginigrove.evaluation.intervals import independent_trials, kish_size, wilson
from ginigrove.evaluation.results import FloorCheck
from ginigrove.metrics import formulas
from ginigrove.metrics.confusion import ConfusionMatrix, cell_of_rows
from ginigrove.metrics.formulas import RATES, Counts, rate
from ginigrove.metrics.inputs import (
    Array,
    as_mask,
    as_score_column,
    as_weights,
    check_confidence,
    check_prevalence,
)
from ginigrove.metrics.sweep import Sweep, sweep_scores
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.threads import blocks

# Cuts scored at a time, so that a formula's temporaries stay in cache.
_BLOCK = 1 << 15


@dataclass(frozen=True)
class Rule:
    """All that decides a cut. `worth` is the independent rows that one counted row stands for."""

    goal: Goal
    confidence: float | None
    prevalence: float | None
    worth: float = 1.0


@dataclass(frozen=True)
class Choice:
    """A threshold and what it does on the rows that chose it."""

    threshold: float
    confusion: ConfusionMatrix
    floor: FloorCheck | None
    warnings: tuple[Notice, ...]


class Search(NamedTuple):
    """`rule` is the one that was followed: an unsupported floor gives way to the nearest."""

    cut: int
    rule: Rule
    floor: FloorCheck | None = None
    warnings: tuple[Notice, ...] = ()


def choose_threshold(
    is_positive: ArrayLike,
    scores: ArrayLike,
    goal: str | Goal = DEFAULT_GOAL,
    *,
    sample_weight: ArrayLike | None = None,
    confidence: float | None = 0.95,
    prevalence: float | None = None,
) -> Choice:
    """The threshold alone, with no intervals. `confidence=None` takes a floor at face value."""
    check_confidence(confidence)
    check_prevalence(prevalence)
    mask = as_mask(is_positive)
    column, weights = as_score_column(scores, len(mask)), as_weights(sample_weight, len(mask))
    sweep = sweep_scores(mask, column, weights)
    rule = Rule(parse_goal(goal), confidence, prevalence)
    found = search(sweep, discount_rows(rule, sweep, mask, column, weights=weights))
    confusion = ConfusionMatrix(**sweep.counts_at(found.cut)._asdict())
    return Choice(sweep.threshold_at(found.cut), confusion, found.floor, found.warnings)


def search(sweep: Sweep, rule: Rule) -> Search:
    goal = rule.goal
    check_two_class_goal(goal)
    if not sweep.has_both_classes():
        message = "The rows hold only one class, so they cannot choose a threshold."
        return Search(
            len(sweep.scores) if sweep.tp[-1] else 0, rule, None, _one("one_class", message)
        )
    if isinstance(goal, Floor):
        return _search_floor(sweep, rule, goal)
    cut, best = 0, -np.inf
    for block in blocks(len(sweep.tp), _BLOCK):
        merit = _merit(sweep.counts_at(block), rule)
        if merit.max() > best:
            cut, best = block.start + int(merit.argmax()), merit.max()
    return Search(cut, rule, None, _extreme_cut_warnings(sweep, cut, goal))


def best_cuts(counts: Counts, rule: Rule) -> Array:
    """The cut that the rule picks in each row of counts; of equals, the one that flags fewest."""
    goal = rule.goal
    if not isinstance(goal, Floor):
        return _merit(counts, rule).argmax(axis=1)
    counts = _discounted(counts, rule)
    allowed = meets_floor(counts, goal, rule.confidence, rule.prevalence)
    unmet = ~allowed.any(axis=1)
    if unmet.any():
        successes, failures = RATES[goal.metric](counts.at(unmet))
        bound = np.nan_to_num(wilson(rate(goal.metric, counts.at(unmet)), successes + failures)[0])
        allowed[unmet] = bound == bound.max(axis=1, keepdims=True)
    partner = np.where(allowed, RATES[FLOOR_PARTNERS[goal.metric]](counts)[0], -1.0)
    tied = partner == partner.max(axis=1, keepdims=True)
    return np.where(tied, counts.tp + counts.tn, -1.0).argmax(axis=1)


def discount_rows(
    rule: Rule,
    sweep: Sweep,
    is_positive: Array,
    scores: Array,
    *,
    weights: Array | None = None,
    groups: Array | None = None,
) -> Rule:
    """Unequal weights and grouped rows hold less evidence for a floor than their count suggests."""
    goal, plain = rule.goal, weights is None and groups is None
    if plain or not isinstance(goal, Floor) or rule.confidence is None:
        return rule
    cut = search(sweep, replace(rule, confidence=None)).cut
    cells = cell_of_rows(is_positive, scores >= sweep.threshold_at(cut))
    successes, failures = RATES[goal.metric](Counts(*(cells == cell for cell in range(4))))
    tried = successes | failures
    if not tried.any():
        return rule
    if weights is not None:
        return replace(rule, worth=kish_size(weights[tried]) / weights[tried].sum())
    assert groups is not None
    trials = independent_trials(np.bincount(groups, successes), np.bincount(groups, failures))
    return replace(rule, worth=trials / tried.sum())


def check_two_class_goal(goal: Goal | None) -> None:
    if isinstance(goal, ClassCosts):
        raise InputError(
            f"The goal {goal} is for more than two classes, with no positive one. "
            "For one class against the rest, give costs as in cost:fp=1,fn=20."
        )


def _search_floor(sweep: Sweep, rule: Rule, goal: Floor) -> Search:
    counts = Counts.along(sweep.tp[None], sweep.fp[None])
    evidence = _discounted(counts, rule)
    supported = bool(meets_floor(evidence, goal, rule.confidence, rule.prevalence).any())
    nearest = None if supported else nearest_floor(evidence, goal, rule.confidence, rule.prevalence)
    followed = replace(rule, goal=nearest or goal)
    cut = int(best_cuts(counts, followed)[0])
    check = FloorCheck(
        goal.metric, goal.floor, rule.confidence, supported, nearest.floor if nearest else None
    )
    if supported:
        return Search(cut, rule, check, _extreme_cut_warnings(sweep, cut, goal))
    surety = "" if rule.confidence is None else f" with {100 * rule.confidence:g}% confidence"
    remedy = (
        f"The nearest floor they support is {nearest}, and the threshold is set for that."
        if nearest
        else "They support no lower floor either; the threshold is the one that comes closest."
    )
    message = f"These rows cannot support {goal}{surety}. {remedy}"
    return Search(cut, followed, check, _one("floor_unsupported", message))


def _merit(counts: Counts, rule: Rule) -> Array:
    goal, counts = rule.goal, counts.restated(rule.prevalence)
    merit: Any
    if isinstance(goal, FBeta):
        merit = formulas.fbeta(counts, goal.beta)
    elif isinstance(goal, Highest):
        merit = formulas.mcc(counts) if goal.metric == "mcc" else formulas.balanced_accuracy(counts)
    elif isinstance(goal, Cost):
        merit = -formulas.cost(counts, goal.fp, goal.fn)
    else:
        assert isinstance(goal, Top)
        flagged = rate("flagged", counts)
        merit = np.where(flagged <= goal.share * (1 + 1e-12), flagged, -1.0)
    return np.where(np.isnan(merit), 0.0, merit)


def _discounted(counts: Counts, rule: Rule) -> Counts:
    return counts if rule.worth == 1 else Counts(*(cell * rule.worth for cell in counts))


def _extreme_cut_warnings(sweep: Sweep, cut: int, goal: Goal) -> tuple[Notice, ...]:
    if 0 < cut < len(sweep.scores):
        return ()
    message = f"The best threshold for {goal} flags {'every' if cut else 'no'} row."
    if isinstance(goal, Top) and not cut:
        message += " The rows with the highest score already exceed that share; raise it."
    return _one("flags_all" if cut else "flags_none", message)


def _one(code: str, message: str) -> tuple[Notice, ...]:
    return (Notice(code, message),)
