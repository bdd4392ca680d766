"""Warnings that follow from the figures themselves, and that a reader could pass over."""

from collections.abc import Iterator

from ginigrove.evaluation.goals import Budget, Floor
from ginigrove.evaluation.results import Performance
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted, quote
from ginigrove.workflow.results.scored import ScoredRows
from ginigrove.workflow.results.selection import has_precision_alone

FEW_POSITIVES, _FEWEST_GROUPS = 30, 10
_CHANCE = 0.5


def cautions(result: Performance, rows: ScoredRows) -> Iterator[Notice]:
    """Yield the warnings about the figures that these rows gave."""
    for check in (_ranking, _missed_floor, _little_evidence, _unseen_rows):
        yield from check(result, rows)


def _ranking(result: Performance, rows: ScoredRows) -> Iterator[Notice]:
    auc = result.metrics.get("roc_auc")
    if auc is None or not auc.low <= _CHANCE:
        return
    figure, positive = f"ROC AUC {auc.value:.2f}, {auc.low:.2f} to {auc.high:.2f}", result.positive
    if rows.kind == "model":  # Its scores cannot point the wrong way.
        message = (
            f"These rows do not show that the model ranks better than chance ({figure}). "
            "Add rows, or columns that bear on the target."
        )
        yield Notice(Code.NO_SIGNAL, message)
    elif auc.high < _CHANCE and positive is not None:
        message = (
            f"High scores point away from {quote(positive)} ({figure}). If they are another "
            "class's scores, name that one with --positive. If low is the bad end, give them as "
            "--low-score."
        )
        if rows.kind == "low_scores":
            message = f"Low scores point away from {quote(positive)}. Give them as --score."
        yield Notice(Code.INVERTED_SCORES, message)


def _missed_floor(result: Performance, rows: ScoredRows) -> Iterator[Notice]:
    """Warn if a floor that was met where the threshold was chosen clearly fails on these rows."""
    goal, was_met = result.parsed_goal, result.floor is None or result.floor.supported
    if isinstance(goal, Floor) and was_met and not result.corrected:
        found = result.metrics[goal.metric]
        if found.high < goal.floor:
            message = (
                f"On these rows {goal.metric} is {found.value:.3f} ({found.low:.3f} to "
                f"{found.high:.3f}), short of the goal {goal.text} by more than chance. Choose the "
                "threshold on rows like these, or retrain."
            )
            yield Notice(Code.FLOOR_MISSED, message)


def _little_evidence(result: Performance, rows: ScoredRows) -> Iterator[Notice]:
    if result.groups is not None and result.groups < _FEWEST_GROUPS:
        message = (
            f"The figures rest on only {result.groups} groups, so even their intervals are "
            "rough. Check that --group names whose row it is, and not a broad category."
        )
        yield Notice(Code.FEW_GROUPS, message, count=result.groups)
    # Arrays are often a worked example, so only a table is warned about.
    if result.confusion is None or result.target is None:
        return
    if (count := int(result.confusion.tp + result.confusion.fn)) < FEW_POSITIVES:
        noun = "held-out row" if rows.calibrated_here and rows.source == "test" else "row"
        some = f"only {counted(count, noun)}" if count else f"no {noun}s"
        message = (
            f"The class {quote(result.positive)} has {some}, so the threshold and the figures "
            "are uncertain. Go by their intervals, and add rows if you can."
        )
        yield Notice(Code.FEW_POSITIVES, message, result.target, count)


def _unseen_rows(result: Performance, rows: ScoredRows) -> Iterator[Notice]:
    """Warn where rows without a label may matter, though nothing shows that they were selected."""
    if result.confusion is None or rows.calibrated_here or has_precision_alone(result):
        return
    if rows.n_unlabelled and result.threshold is None and isinstance(result.parsed_goal, Budget):
        message = (
            f"The budget was spent on the labelled rows alone, whereas `predict` also ranks the "
            f"other {rows.n_unlabelled:,}. To judge its flags, evaluate its output with "
            "--predicted."
        )
        yield Notice(Code.SELECTIVE_LABELS, message, result.target)
    # Where the goal chose to flag every row, `flags_all` says so.
    elif not (result.confusion.fn + result.confusion.tn or result.corrected or rows.usual):
        message = (
            "Every row is flagged. If the other rows were left out for want of a label, recall is "
            "not 1 but unknown, and only precision holds."
        )
        yield Notice(Code.SELECTIVE_LABELS, message, result.target)
