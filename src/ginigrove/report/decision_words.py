"""The decision in plain words: its rule, its aim, and the subgroups that it treats differently."""

from ginigrove.evaluation.goals import ClassCosts, Cost, FBeta, Floor, Goal, Top, parse_goal
from ginigrove.evaluation.results import FloorCheck, Gap, Level, Performance, Subgroups
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.report.words import gap, metric_name, p_value, percent
from ginigrove.runtime.text import quote

_FLOORS = {
    "recall": "find at least {} of the real cases",
    "precision": "have at least {} of the flags be real",
    "specificity": "leave at least {} of the other rows alone",
    "npv": "be right about at least {} of the rows left alone",
}
_LEVEL_METRICS = (
    *("positive_rate", "flagged", "precision", "recall", "specificity"),
    *("accuracy", "calibration"),
)


def without_threshold(evaluation: Performance, score: str, low: bool) -> str:
    """When a row is flagged, under costs by row or a budget. Empty under any other rule."""
    rule = DecisionRule.of(evaluation)
    if not score or not (rule.columns or rule.budget):
        return ""
    among = f"if it is among the {rule.budget or 0:,} rows of its table with the"
    if (costs := rule.parsed_goal.costs) is None:
        return f"{among} {'lowest' if low else 'highest'} {score}."
    alarm, miss = _prices(costs)
    chance = score if rule.prevalence is None else f"{score}, restated to the prevalence"
    saving = f"The saving is p * {miss} - (1 - p) * {alarm}, where p is its {chance}."
    if rule.budget:
        return f"{among} highest expected saving, and that is above 0. {saving}"
    return f"when its expected saving is above 0. {saving}"


def chosen_class(evaluation: Performance) -> str:
    """Which class a row is given, where none is positive."""
    if evaluation.class_weights:
        return "its most probable class, once the classes are weighted to count equally"
    is_priced = isinstance(parse_goal(evaluation.goal or "f1"), ClassCosts)
    return f"its {'cheapest' if is_priced else 'most probable'} class"


def aim(evaluation: Performance) -> str:
    """Why the threshold, or each row's class, is what it is."""
    goal = parse_goal(evaluation.goal) if evaluation.goal else None
    if isinstance(goal, ClassCosts):
        return f"Mistakes are priced by {goal}."
    if evaluation.threshold is None:
        return ""
    if goal is None or evaluation.stability is None:
        return "The threshold was set beforehand."
    if evaluation.floor is not None and not evaluation.floor.supported:
        return f"The aim was to {_wish(goal)}. These rows cannot promise that; see the warnings."
    return f"The threshold was chosen to {_wish(goal)} (goal {goal})."


def _wish(goal: Goal) -> str:
    if isinstance(goal, Floor):
        return _FLOORS[goal.metric].format(f"{100 * goal.floor:g}%")
    if isinstance(goal, Cost):
        return "cost least, when a false alarm costs {} and a missed case {}".format(*_prices(goal))
    if isinstance(goal, Top):
        return f"flag at most {100 * goal.share:g}% of the rows"
    if isinstance(goal, FBeta):
        lean = "missed cases" if goal.beta > 1 else "false alarms"
        weighted = "" if goal.beta == 1 else f", with more weight on {lean}"
        return f"balance missed cases against false alarms{weighted}"
    return "do well on both kinds of row"


def _prices(costs: Cost) -> list[str]:
    """Of a false alarm and of a miss."""
    return [
        f"{factor:.15g}" if name is None else f"{factor:.15g} * " * (factor != 1) + quote(name)
        for factor, name in ((costs.fp, costs.fp_column), (costs.fn, costs.fn_column))
    ]


def goal_status(goal: str | None, floor: FloorCheck | None) -> str | None:
    """The goal and, if it is a floor, whether the rows support it."""
    if floor is None:
        return goal
    surety = "at face value"
    if floor.confidence is not None:
        surety = f"with {100 * floor.confidence:g}% confidence"
    if floor.supported:
        return f"{goal}, met {surety}"
    if floor.nearest is None:
        return f"{goal}, NOT met {surety}"
    return f"{goal}, NOT met {surety}; set for {floor.metric}>={floor.nearest:g} instead"


def level_metrics(subgroups: Subgroups) -> list[str]:
    """The figures that a table of subgroups shows."""
    return [key for key in _LEVEL_METRICS if any(key in own.metrics for own in subgroups.levels)]


def leading_levels(subgroups: Subgroups, most: int) -> list[Level]:
    """Those with gaps and then the largest, in their own order."""
    named = {each.level for each in subgroups.gaps}
    first = sorted(subgroups.levels, key=lambda own: (own.level not in named, -own.rows))[:most]
    return [own for own in subgroups.levels if own in first]


def gap_cells(subgroups: Subgroups) -> set[tuple[str, str]]:
    """The level and the metric of each gap."""
    return {(each.level, each.metric) for each in subgroups.gaps}


def gap_sentences(subgroups: Subgroups, most: int) -> list[str]:
    """The surest gaps that are beyond chance, or that there is none."""
    gaps, other = list(subgroups.gaps), "the rest"
    if not gaps:
        return ["No gap is beyond chance, though a level with few rows can hide one."]
    if is_pair := len(subgroups.levels) == 2:  # each level's gap is then the other's too
        gaps = list({each.metric: each for each in gaps}.values())
    sentences = []
    for each in gaps[:most]:
        if is_pair:
            other = next(quote(own.level) for own in subgroups.levels if own.level != each.level)
        sentences.append(f"{_gap_sentence(each, other)} ({p_value(each.p_value)}).")
    return sentences + [f"And {len(gaps) - most:,} more."] * (len(gaps) > most)


def _gap_sentence(found: Gap, other: str) -> str:
    level, side = quote(found.level), "higher" if found.value > found.rest else "lower"
    if found.metric == "calibration":
        value, rest = (gap(each, found.metric) for each in (found.value, found.rest))
        return f"The outcome less the probability is {value} points for {level}, {rest} for {other}"
    values = f"{percent(found.value)} against {percent(found.rest)}"
    return f"{metric_name(found.metric)} is {side} for {level} than for {other}: {values}"
