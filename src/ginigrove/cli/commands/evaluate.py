"""`ginigrove evaluate`."""

from typing import Annotated

from typer import Argument

from ginigrove.cli.commands import options
from ginigrove.cli.commands.formats import Format, checked_form, present
from ginigrove.cli.commands.options import Text, with_flags
from ginigrove.cli.output.terminal import progress_bar, tell_report
from ginigrove.workflow.evaluate.request import EvaluationRequest

_DATA_HELP = "A CSV, Parquet, Excel or ODS file, or - for standard input. None with --counts."


@with_flags(EvaluationRequest)
def evaluate(
    data: Annotated[Text, Argument(metavar="[DATA]", help=_DATA_HELP)] = None,
    *,
    report: options.Report = None,
    details: options.Details = False,
    json: options.Json = False,
    format: Format = None,
    cluster: options.Cluster = None,
    given: options.Keywords,
) -> None:
    """Evaluate any model's scores or labels, saved models, or four counts.

    \b
    Example:
      ginigrove evaluate scored.csv --target sick --score risk --positive yes
    """
    request = EvaluationRequest.from_keywords(given | {"data": data})
    form = checked_form(json, details, format)
    page = options.checked_report(report, data, *(request.model or ()))
    with progress_bar():
        from ginigrove.workflow.evaluate.evaluating import evaluate_request
        from ginigrove.workflow.results.evaluation import result_content, write_report

        if cluster is None:
            result = evaluate_request(request)
        else:
            from ginigrove.cluster.evaluating import evaluate_on_cluster

            result = evaluate_on_cluster(request, cluster)
        if page is not None:
            from ginigrove.cli.commands.repeating import repeating_commands

            write_report(result_content(result, repeating_commands(result, request, cluster)), page)
    present(result, result_content(result, drawn=False), form)
    tell_report(page)
