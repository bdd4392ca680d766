"""The commands in the report of `evaluate`, which `--threshold T` completes."""

from dataclasses import fields

from ginigrove.report.content import Command
from ginigrove.runtime.files import user_path
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.options import DEFAULT_CONFIDENCE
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
    """By the name of each model that has a threshold to move."""
    is_lone = isinstance(result, Evaluation)
    evaluations = {"": result} if isinstance(result, Evaluation) else result.evaluations
    commands = {}
    for name, evaluation in evaluations.items():
        if evaluation.threshold is None:
            continue
        saved = user_path(request.model[0] if is_lone else name) if request.model else None
        columns = None if saved else (request.scores or request.low_scores) if is_lone else name
        flags = {
            "target": evaluation.target,
            "low_score" if evaluation.flags_low else "score": columns,
            "model": saved,
            "positive": evaluation.positive,
            "review": request.review,
            "abstain": request.abstain,
            "group": request.group,
            "weight": request.weight,
            "by": request.by,
            "seed": request.seed or None,
            "prevalence": evaluation.prevalence,
            "cluster": cluster,
        }
        if (request.review or request.abstain) and request.confidence != DEFAULT_CONFIDENCE:
            flags["confidence"] = request.confidence or "off"
        for option in fields(request.options):
            if (given := getattr(request.options, option.name)) != option.default:
                flags[option.name] = "tab" if given == "\t" else given
        words = [word for flag, value in flags.items() for word in _flag_words(flag, value)]
        commands[name] = [
            Command(_PURPOSE, ("evaluate", path_word(user_path(request.data)), *words))
        ]
        # A model of several classes has a threshold of its own only if it was trained with one.
        if saved is not None and report_data(evaluation).can_decide:
            commands[name].insert(0, decide_command(saved))
    return commands


def _flag_words(name: str, value: object) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if name == "no_header":
        return [flag]
    values = () if value is None else value if isinstance(value, list | tuple) else (value,)
    return [word for each in values for word in (flag, str(each))]
