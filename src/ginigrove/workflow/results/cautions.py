"""Warnings that follow from the figures themselves, and that a reader could pass over."""

from ginigrove.evaluation.goals import Floor, parse_goal
from ginigrove.evaluation.results import Performance
from ginigrove.runtime.errors import Notice

_FEWEST_GROUPS = 10
_CHANCE = 0.5


def cautions(evaluation: Performance, *, own_scores: bool) -> list[Notice]:
    """`own_scores` says that we fitted the model, so that its scores cannot point the wrong way."""
    return [*_ranking(evaluation, own_scores), *_missed_floor(evaluation), *_few_groups(evaluation)]


def _ranking(evaluation: Performance, own_scores: bool) -> list[Notice]:
    auc = evaluation.metrics.get("roc_auc")
    if auc is None or not auc.low <= _CHANCE:
        return []
    figure = f"ROC AUC {auc.value:.2f}, {auc.low:.2f} to {auc.high:.2f}"
    if own_scores:
        message = (
            f"These rows do not show that the model ranks better than chance ({figure}). "
            "Add rows, or columns that bear on the target."
        )
        return [Notice("no_signal", message)]
    if auc.high < _CHANCE and evaluation.positive is not None:
        message = (
            f"High scores point away from {str(evaluation.positive)!r} ({figure}). If they are "
            "another class's scores, name that one with --positive."
        )
        return [Notice("inverted_scores", message)]
    return []


def _missed_floor(evaluation: Performance) -> list[Notice]:
    """A floor that was met where the threshold was chosen may fail on other rows."""
    goal = None if evaluation.goal is None else parse_goal(evaluation.goal)
    if not isinstance(goal, Floor) or evaluation.corrected:
        return []
    found = evaluation.metrics[goal.metric]
    if not found.high < goal.floor or (evaluation.floor and not evaluation.floor.supported):
        return []
    message = (
        f"On these rows {goal.metric} is {found.value:.3f} ({found.low:.3f} to {found.high:.3f}), "
        f"short of the goal {goal.text} by more than chance. Choose the threshold on rows like "
        "these, or retrain."
    )
    return [Notice("floor_missed", message)]


def _few_groups(evaluation: Performance) -> list[Notice]:
    if evaluation.groups is None or evaluation.groups >= _FEWEST_GROUPS:
        return []
    message = (
        f"The figures rest on only {evaluation.groups} groups, so even their intervals are rough. "
        "Check that --group names whose row it is, and not a broad category."
    )
    return [Notice("few_groups", message, count=evaluation.groups)]
