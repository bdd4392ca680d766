"""`ginigrove evaluate`."""

from typing import Annotated

from typer import Argument

from ginigrove.cli.commands import options
from ginigrove.cli.commands.formats import Format, check_format, say_figures
from ginigrove.cli.commands.options import Repeated, Text, flag, shares, with_flags
from ginigrove.cli.output.terminal import progress_bar, say, say_json, tell_report, tell_warnings
from ginigrove.runtime.text import quote
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.options import DEFAULT_CONFIDENCE, from_arguments

_DATA_HELP = "A CSV, Parquet, Excel or ODS file, or - for standard input. None with --counts."


@with_flags(reading=options.reading_flags)
def evaluate(
    data: Annotated[Text, Argument(metavar="[DATA]", help=_DATA_HELP)] = None,
    *,
    target: Annotated[Text, flag("COL", "The true classes. A model knows its own.")] = None,
    score: Annotated[Repeated, flag("COL", "Scores to evaluate. Repeat it to compare.")] = None,
    low_score: Annotated[
        Repeated, flag("COL", "The same, for a score whose low end is the one to flag.")
    ] = None,
    predicted: Annotated[Repeated, flag("COL", "Predicted labels. Repeat it to compare.")] = None,
    model: Annotated[
        Repeated, flag("MODEL", "A saved model. Repeat it to compare.", "--model")
    ] = None,
    counts: Annotated[
        Text, flag("COUNTS", "In place of DATA, as in tp=26,fp=14,fn=15,tn=58.", "--counts")
    ] = None,
    positive: options.Positive = None,
    goal: options.Goal = None,
    threshold: options.Threshold = None,
    review: options.Review = None,
    abstain: options.Abstain = None,
    group: options.Group = None,
    weight: options.Weight = None,
    by: options.By = None,
    seed: options.Seed = 0,
    confidence: options.Confidence = str(DEFAULT_CONFIDENCE),
    prevalence: options.Prevalence = None,
    report: options.Report = None,
    json: options.Json = False,
    format: Format = None,
    cluster: options.Cluster = None,
    reading: ReadOptions,
) -> None:
    """Evaluate any model's scores or labels, saved models, or four counts."""
    given = locals() | shares(confidence, prevalence) | {"scores": score, "low_scores": low_score}
    request = from_arguments(EvaluationRequest, given, options=reading)
    check_format(format, json)
    page = options.checked_report(report, data, *(model or ()))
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
    if format is not None:
        say_figures(result, format)
    elif isinstance(result, Evaluation):
        scores = score or low_score
        present(result, json, quote(scores[0]) if scores else "probability" if model else "")
    else:
        if json:
            say_json(result.to_dict())
        else:
            say(comparison_lines(result))
        tell_warnings(warnings_of(result))
    tell_report(page)
