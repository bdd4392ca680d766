"""The commands in the report of `evaluate`, which `--threshold T` completes."""

from dataclasses import fields

from ginigrove.report.content import Command
from ginigrove.runtime.files import user_path
from ginigrove.workflow.evaluate.request import EvaluationRequest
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
    first = result if isinstance(result, Evaluation) else next(iter(result.evaluations.values()))
    saved = None if request.model is None else user_path(request.model)

    def again(score: object) -> Command:
        flags = {
            "target": first.target,
            "score": score,
            "model": saved,
            "positive": first.positive,
            "group": request.group,
            "seed": request.seed or None,
            "prevalence": first.prevalence,
            "cluster": cluster,
        }
        for option in fields(request.options):
            if (given := getattr(request.options, option.name)) != option.default:
                flags[option.name] = "tab" if given == "\t" else given
        words = [word for name, value in flags.items() for word in _flag_words(name, value)]
        return Command(_PURPOSE, ("evaluate", path_word(user_path(request.truth)), *words))

    if isinstance(result, Comparison):
        return {name: [again(name)] for name in result.evaluations}
    commands = [again(tuple(request.scores or ()))]
    # A model of several classes has a threshold of its own only if it was trained with one.
    if saved is not None and report_data(result).can_decide:
        commands.insert(0, decide_command(saved))
    return {"": commands}


def _flag_words(name: str, value: object) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if name == "no_header":
        return [flag]
    values = () if value is None else value if isinstance(value, tuple) else (value,)
    return [word for each in values for word in (flag, str(each))]
