"""`ginigrove train`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.formats import checked_form, present_model
from ginigrove.cli.commands.options import flag, with_flags
from ginigrove.cli.output.terminal import progress_bar, tell, tell_report
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import write_files
from ginigrove.workflow.inputs.options import TrainOptions


@with_flags(TrainOptions)
def train(
    data: options.Data,
    *,
    output: Annotated[options.Text, flag("MODEL", "Save the model here.", "-o", "--output")] = None,
    report: options.Report = None,
    details: options.Details = False,
    json: options.Json = False,
    cluster: options.Cluster = None,
    sample_rows: Annotated[
        int | None,
        flag(
            "N", "On a cluster, grow each batch of trees on about N rows.", section=options.RUNNING
        ),
    ] = None,
    given: options.Keywords,
) -> None:
    """Fit a forest, and choose the threshold that suits a goal.

    \b
    Example:
      ginigrove train churn.csv --target Churn --goal recall:0.9 -o churn.grove
    """
    training = options.training_options(given)
    path, page = options.checked_outputs(output, report, data, *training.other_inputs)
    if sample_rows is not None and cluster is None:
        raise InputError("--sample-rows is for a cluster. Add --cluster local, or leave it out.")
    with progress_bar():
        from ginigrove.workflow.model.storage import model_files
        from ginigrove.workflow.train.training import train_model

        if cluster is None:
            model = train_model(data, training)
        else:
            from ginigrove.cluster.training import train_on_cluster

            model = train_on_cluster(data, training, cluster, sample_rows)
        write_files(model_files(model, path, page))
    present_model(model, checked_form(json, details), path)
    tell_report(page)
    if path and not json:
        tell(f"Saved the model as {path}")
