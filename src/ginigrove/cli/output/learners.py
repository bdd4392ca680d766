"""What `compare` prints: how each model stands to the forest, and what it cost to fit."""

from dataclasses import replace

from ginigrove.cli.output.differences import comparison_lines
from ginigrove.cli.output.summary import paragraphs
from ginigrove.cli.output.terminal import wrapped
from ginigrove.evaluation.goals import DEFAULT_GOAL
from ginigrove.evaluation.results import Difference
from ginigrove.report.words import metric_name
from ginigrove.workflow.compare.learners import FOREST, LearnerComparison


def learner_lines(result: LearnerComparison) -> list[str]:
    shown = tuple(d for d in result.comparison.differences if _is_fair(d, result))
    seconds = ["Seconds for one fit"]
    for name, model in result.models.items():
        seconds += wrapped(model.description, f"  {name:<8}  {model.fit_seconds:7.2f}  ")
    figures = comparison_lines(replace(result.comparison, differences=shown), verdict(result))
    return paragraphs(figures, seconds)


def _is_fair(d: Difference, result: LearnerComparison) -> bool:
    """Whether to show `d`. Missing a floor raises the goal's figure, so that is not compared."""
    both_meet = result.models[d.first].meets_goal and result.models[d.second].meets_goal
    return d.first == FOREST and (both_meet or d.metric != result.comparison.metric)


def verdict(result: LearnerComparison) -> str:
    goal = result.comparison.evaluations[FOREST].goal or DEFAULT_GOAL
    missing = [name for name, model in result.models.items() if not model.meets_goal]
    better, level, worse = result.verdict().values()
    if len(missing) == len(result.models):
        return f"No model meets {goal} on these rows, so none wins."
    if FOREST in missing:
        return f"The forest does not meet {goal} on these rows. It loses to {_listed(better)}."
    worse = [name for name in worse if name not in missing]
    outranking = [
        d.second
        for d in result.comparison.differences
        if (d.first, d.metric, d.better) == (FOREST, "roc_auc", d.second) and d.second not in better
    ]
    standing = f"the forest loses to {_listed(better)}" if better else "no model beats the forest"
    remarks = {
        "These rows cannot tell it from {}.": level,
        "It beats {}.": worse,
        f"The goal {goal} is not met by {{}}.": missing,
        "By ROC AUC, it ranks the rows less well than {}.": outranking,
    }
    sentences = (remark.replace("{}", _listed(names)) for remark, names in remarks.items() if names)
    return " ".join([f"By {metric_name(result.comparison.metric)}, {standing}.", *sentences])


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
