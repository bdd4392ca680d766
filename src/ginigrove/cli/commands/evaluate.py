"""`ginigrove evaluate`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.options import Repeated, Text, flag, shares, with_flags
from ginigrove.cli.output.terminal import progress_bar, say, say_json, tell_report, tell_warnings
from ginigrove.runtime.text import quote
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.options import DEFAULT_CONFIDENCE, from_arguments


@with_flags(reading=options.reading_flags)
def evaluate(
    data: options.Data,
    *,
    target: Annotated[Text, flag("COL", "The true classes. A model knows its own.")] = None,
    score: Annotated[Repeated, flag("COL", "Scores to evaluate. Repeat it to compare.")] = None,
    predicted: Annotated[Text, flag("COL", "Predicted labels to evaluate.")] = None,
    model: Annotated[Text, flag("MODEL", "A saved model to evaluate.", "--model")] = None,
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
    """Evaluate any model's scores or labels, or a saved model."""
    given = locals() | shares(confidence, prevalence) | {"truth": data, "scores": score or None}
    request = from_arguments(EvaluationRequest, given, options=reading)
    page = options.checked_report(report, data, model)
    with progress_bar():
        from ginigrove.cli.output.differences import comparison_lines
        from ginigrove.cli.output.summary import present
        from ginigrove.workflow.evaluate.evaluating import evaluate_request
        from ginigrove.workflow.results.evaluation import Evaluation, warnings_of

        if cluster is None:
            result = evaluate_request(request)
        else:
            from ginigrove.cluster.evaluating import evaluate_on_cluster

            result = evaluate_on_cluster(request, cluster)
        if page is not None:
            from ginigrove.cli.commands.repeating import repeating_commands
            from ginigrove.workflow.results.evaluation import result_content, write_report

            write_report(result_content(result, repeating_commands(result, request, cluster)), page)
    if isinstance(result, Evaluation):
        present(result, json, quote(score[0]) if score else "probability" if model else "")
    else:
        if json:
            say_json(result.to_dict())
        else:
            say(comparison_lines(result))
        tell_warnings(warnings_of(result))
    tell_report(page)
