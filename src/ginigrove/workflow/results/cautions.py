"""Warnings that follow from the figures themselves, and that a reader could pass over."""

from collections.abc import Iterator

from ginigrove.evaluation.goals import Floor, parse_goal
from ginigrove.evaluation.results import Performance
from ginigrove.runtime.errors import Notice

SELECTION_REMEDY = "Label a random sample of the other rows too, and give --weight for it."
_FEWEST_GROUPS = 10
_CHANCE = 0.5


def cautions(evaluation: Performance, *, own_scores: bool) -> Iterator[Notice]:
    """`own_scores` says that we fitted the model, so that its scores cannot point the wrong way."""
    auc = evaluation.metrics.get("roc_auc")
    if auc is not None and auc.low <= _CHANCE:
        figure = f"ROC AUC {auc.value:.2f}, {auc.low:.2f} to {auc.high:.2f}"
        if own_scores:
            message = (
                f"These rows do not show that the model ranks better than chance ({figure}). "
                "Add rows, or columns that bear on the target."
            )
            yield Notice("no_signal", message)
        elif auc.high < _CHANCE and evaluation.positive is not None:
            message = (
                f"High scores point away from {str(evaluation.positive)!r} ({figure}). If they are "
                "another class's scores, name that one with --positive. If low is the bad end, "
                "give them as --low-score."
            )
            yield Notice("inverted_scores", message)
    # A floor that was met where the threshold was chosen may fail on other rows.
    goal = None if evaluation.goal is None else parse_goal(evaluation.goal)
    was_met = evaluation.floor is None or evaluation.floor.supported
    if isinstance(goal, Floor) and was_met and not evaluation.corrected:
        found = evaluation.metrics[goal.metric]
        if found.high < goal.floor:
            message = (
                f"On these rows {goal.metric} is {found.value:.3f} ({found.low:.3f} to "
                f"{found.high:.3f}), short of the goal {goal.text} by more than chance. Choose the "
                "threshold on rows like these, or retrain."
            )
            yield Notice("floor_missed", message)
    if evaluation.groups is not None and evaluation.groups < _FEWEST_GROUPS:
        message = (
            f"The figures rest on only {evaluation.groups} groups, so even their intervals are "
            "rough. Check that --group names whose row it is, and not a broad category."
        )
        yield Notice("few_groups", message, count=evaluation.groups)
