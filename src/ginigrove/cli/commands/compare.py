"""`ginigrove compare`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.formats import Format, checked_form, present
from ginigrove.cli.commands.options import flag, with_flags
from ginigrove.cli.output.terminal import progress_bar, tell, tell_report
from ginigrove.workflow.inputs.options import TRAIN_ALONE, TrainOptions


@with_flags(TrainOptions, {name for name, _, _ in TrainOptions.declared()} - set(TRAIN_ALONE))
def compare(
    data: options.Data,
    *,
    output: Annotated[
        options.Text, flag("MODEL", "Train the winner, and save it here.", "-o", "--output")
    ] = None,
    report: options.Report = None,
    details: options.Details = False,
    json: options.Json = False,
    format: Format = None,
    given: options.Keywords,
) -> None:
    """Set the forest beside the other learners, an SVM and XGBoost.

    \b
    Example:
      ginigrove compare churn.csv --target Churn --report rivals.html
    """
    form = checked_form(json, details, format)
    training = options.training_options(given)
    path, page = options.checked_outputs(output, report, data, *training.other_inputs)
    with progress_bar():
        from ginigrove.workflow.compare.learners import compare_models

        result = compare_models(data, training)
        if page is not None:
            result.report(page)
    present(result, result._content(drawn=False), form)
    tell_report(page)
    if path:
        with progress_bar():
            result.train().save(path)
        tell(f"Saved the {result.winner} model as {path}")
