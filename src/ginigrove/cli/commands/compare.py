"""`ginigrove compare`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.formats import Format, check_format, say_figures
from ginigrove.cli.commands.options import checked_output, checked_report, flag, with_flags
from ginigrove.cli.output.terminal import (
    progress_bar,
    say,
    say_json,
    tell,
    tell_report,
    tell_warnings,
)
from ginigrove.runtime.errors import InputError
from ginigrove.workflow.inputs.options import TrainOptions


@with_flags(training=options.training_flags)
def compare(
    data: options.Data,
    *,
    output: Annotated[
        options.Text, flag("MODEL", "Train the winner, and save it here.", "-o", "--output")
    ] = None,
    report: options.Report = None,
    json: options.Json = False,
    format: Format = None,
    training: TrainOptions,
) -> None:
    """Set the forest beside the other learners, an SVM and XGBoost."""
    check_format(format, json)
    path = None if output is None else checked_output(output, data, training.test)
    page = checked_report(report, data, training.test)
    if path and page and path.resolve() == page.resolve():
        raise InputError(f"-o and --report both name {path}. Give each its own file.")
    with progress_bar():
        from ginigrove.cli.output.learners import learner_lines
        from ginigrove.workflow.compare.learners import compare_models
        from ginigrove.workflow.results.evaluation import warnings_of

        result = compare_models(data, training)
        if page is not None:
            result.report(page)
    if format:
        say_figures(result, format)
        tell_warnings([n for n in result.warnings if n not in warnings_of(result, str)])
    else:
        say_json(result.to_dict()) if json else say(learner_lines(result))
        tell_warnings(result.warnings)
    tell_report(page)
    if path:
        with progress_bar():
            result.train().save(path)
        tell(f"Saved the {result.winner} model as {path}")
