"""The commands in the report of `evaluate`, which `--threshold T` completes."""

from dataclasses import replace
from typing import Any

from ginigrove.report.content import Command
from ginigrove.runtime.files import user_path
from ginigrove.workflow.evaluate.request import KINDS, EvaluationRequest
from ginigrove.workflow.results.evaluation import (
    Comparison,
    Evaluation,
    decide_command,
    path_word,
    report_data,
)

_PURPOSE = "To get the figures for this threshold on these rows, with their intervals, run:"


def repeating_commands(
    result: Evaluation | Comparison, request: EvaluationRequest, cluster: str | None
) -> dict[str, list[Command]]:
    """Return, for each model by name, the commands that repeat its result at another threshold."""
    evaluations = {"": result} if isinstance(result, Evaluation) else result.evaluations
    commands = {}
    for name, evaluation in evaluations.items():
        if evaluation.threshold is None:
            continue
        changes: dict[str, Any] = {"goal": None, "threshold": None}
        changes |= {"target": evaluation.target, "positive": evaluation.positive}
        if isinstance(result, Comparison):
            own = "model" if request.model else "low_scores" if evaluation.flags_low else "scores"
            changes |= dict.fromkeys(KINDS) | {own: [name]}
        alone = replace(request, **changes)
        words = ["evaluate", path_word(user_path(request.data)), *alone.words()]
        words += ["--cluster", cluster] if cluster else []
        commands[name] = [Command(_PURPOSE, tuple(words))]
        # A model of several classes has a threshold of its own only if it was trained with one.
        if alone.model and report_data(evaluation).can_decide:
            commands[name].insert(0, decide_command(user_path(alone.model[0])))
    return commands
