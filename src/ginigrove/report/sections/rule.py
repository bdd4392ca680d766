"""The rule of a decision, and why it was chosen. Every command words the rule here."""

from ginigrove.evaluation.goals import ClassCosts, Cost, FBeta, Floor, Goal, Top
from ginigrove.evaluation.results import FloorCheck, Performance
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.report.blocks import name

_FLOORS = {
    "recall": "find at least {} of the real cases",
    "precision": "have at least {} of the flags be real",
    "specificity": "leave at least {} of the other rows alone",
    "npv": "be right about at least {} of the rows left alone",
}


def rule_sentences(e: Performance, score: str = "probability", low: bool = False) -> list[str]:
    """Say how a row is decided. `score` names what is cut, and is empty for predicted labels."""
    passes = f"{score} {'<=' if low else '>='}"
    # A result that was read back from JSON no longer knows that it was made from labels.
    is_unexplained = e.positive is not None and e.threshold is None and e.parsed_goal.has_threshold
    if not score or is_unexplained:
        rule = "the predicted labels, as given."
    elif e.positive is None:
        rule = f"give each row {_chosen_class(e)}."
    elif e.threshold is None:
        rule = f"flag a row as {name(e.positive)} {_without_threshold(e, score, low)}"
    else:
        rule = f"flag a row as {name(e.positive)} when {passes} {e.threshold!r}"
    sentences = [f"Decision: {rule}"]
    if e.review is not None:
        sentences.append(f"Of the rest, review a row when {passes} {e.review.threshold!r}")
    if e.abstention is not None:
        unsure = f"the probability of its class < {e.abstention.threshold!r}"
        sentences.append(f"Leave a row undecided when {unsure}")
    return sentences


def _without_threshold(e: Performance, score: str, low: bool) -> str:
    """Say when a row is flagged under costs by row, or under a budget."""
    rule = DecisionRule.of(e)
    period = rule.parsed_goal.period
    whose = f"{period}, by {name(e.time)}," if period else "table"
    among = f"if it is among the {rule.budget or 0:,} rows of its {whose} with the"
    if (costs := rule.parsed_goal.costs) is None:
        return f"{among} {'lowest' if low else 'highest'} {score}."
    alarm, miss = _prices(costs)
    chance = score if rule.prevalence is None else f"{score}, restated to the prevalence"
    saving = f"The saving is p * {miss} - (1 - p) * {alarm}, where p is its {chance}."
    if rule.budget:
        return f"{among} highest expected saving, and that is above 0. {saving}"
    return f"when its expected saving is above 0. {saving}"


def _chosen_class(e: Performance) -> str:
    if e.class_weights:
        return "its most probable class, once the classes are weighted to count equally"
    if isinstance(e.parsed_goal, ClassCosts):
        return f"its cheapest class under {e.goal}"
    return "its most probable class"


def aim(e: Performance) -> str:
    """Say why the threshold is what it is. The text is empty if there is no threshold."""
    if e.threshold is None:
        return ""
    if e.goal is None or e.stability is None:
        return "The threshold was not chosen on these rows."
    wish, status = _wish(e.parsed_goal), goal_status(e.goal, e.floor)
    if e.floor is not None and not e.floor.supported:
        return f"The aim was to {wish}. These rows cannot promise that (goal {status})."
    return f"The aim is to {wish} (goal {status})."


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
    """Write the price of a false alarm, and that of a missed case."""
    prices = []
    for factor, column in ((costs.fp, costs.fp_column), (costs.fn, costs.fn_column)):
        terms = [] if column and factor == 1 else [f"{factor:.15g}"]
        prices.append(" * ".join([*terms, name(column)] if column else terms))
    return prices


def goal_status(goal: str | None, floor: FloorCheck | None) -> str | None:
    """Give the goal and, if it is a floor, say whether the rows support it."""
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
