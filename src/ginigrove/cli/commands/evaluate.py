"""`ginigrove evaluate`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.options import (
    Repeated,
    Text,
    flag,
    reading_flags,
    share_or_off,
    with_flags,
)
from ginigrove.cli.output.terminal import progress_bar, say, say_json, tell_report, tell_warnings
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.options import DEFAULT_CONFIDENCE


@with_flags(reading=reading_flags)
def evaluate(
    data: options.Data,
    *,
    target: Annotated[Text, flag("COL", "The true classes. A model knows its own.")] = None,
    score: Annotated[Repeated, flag("COL", "Scores to judge. Repeat it to compare.")] = None,
    predicted: Annotated[Text, flag("COL", "Predicted labels to judge.")] = None,
    model: Annotated[Text, flag("MODEL", "A saved model to judge.", "--model")] = None,
    positive: options.Positive = None,
    goal: options.Goal = None,
    threshold: options.Threshold = None,
    group: options.Group = None,
    seed: options.Seed = 0,
    confidence: options.Confidence = str(DEFAULT_CONFIDENCE),
    prevalence: options.Prevalence = None,
    report: options.Report = None,
    json: options.Json = False,
    cluster: options.Cluster = None,
    reading: ReadOptions,
) -> None:
    """Judge any model's scores or labels, or a saved model."""
    request = EvaluationRequest(
        truth=data, target=target, scores=score or None, predicted=predicted, model=model,
        positive=positive, goal=goal, threshold=threshold, group=group, seed=seed,
        confidence=share_or_off(confidence, "--confidence"),
        prevalence=share_or_off(prevalence, "--prevalence"), options=reading,
    )  # fmt: skip
    page = options.checked_report(report, data, model)
    with progress_bar():
        from ginigrove.cli.output.differences import comparison_lines
        from ginigrove.cli.output.summary import present
        from ginigrove.runtime.text import quote
        from ginigrove.workflow.evaluate.evaluating import evaluate_request
        from ginigrove.workflow.results.evaluation import Evaluation, result_content, warnings_of

        if cluster is None:
            result = evaluate_request(request)
        else:
            from ginigrove.cluster.evaluating import evaluate_on_cluster

            result = evaluate_on_cluster(request, cluster)
        if page is not None:
            from ginigrove.cli.commands.repeating import repeating_commands
            from ginigrove.workflow.results.reporting import write_report

            commands = repeating_commands(result, request, cluster)
            write_report(result_content(result, commands), page)
    if isinstance(result, Evaluation):
        present(result, json, quote(score[0]) if score else "probability" if model else "")
    else:
        if json:
            say_json(result.to_dict())
        else:
            say(comparison_lines(result))
        tell_warnings(warnings_of(result))
    tell_report(page)
