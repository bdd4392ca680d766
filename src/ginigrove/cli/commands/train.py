"""`ginigrove train`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.options import checked_output, checked_report, flag, with_flags
from ginigrove.cli.output.terminal import progress_bar, tell, tell_report
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import write_files
from ginigrove.workflow.inputs.options import TrainOptions


@with_flags(training=options.training_flags)
def train(
    data: options.Data,
    *,
    output: Annotated[options.Text, flag("MODEL", "Save the model here.", "-o", "--output")] = None,
    report: options.Report = None,
    json: options.Json = False,
    cluster: options.Cluster = None,
    sample_rows: Annotated[
        int | None, flag("N", "On a cluster, grow each batch of trees on about N rows.")
    ] = None,
    training: TrainOptions,
) -> None:
    """Fit a forest, and choose the threshold that suits a goal."""
    path = None if output is None else checked_output(output, data, training.test)
    page = checked_report(report, data, training.test)
    if path and page and path.resolve() == page.resolve():
        raise InputError(f"-o and --report both name {path}. Give each its own file.")
    if sample_rows is not None and cluster is None:
        raise InputError("--sample-rows is for a cluster. Add --cluster local, or leave it out.")
    with progress_bar():
        from ginigrove.cli.output.summary import present_model
        from ginigrove.workflow.model.storage import model_files
        from ginigrove.workflow.train.training import train_model

        if cluster is None:
            model = train_model(data, training)
        else:
            from ginigrove.cluster.training import train_on_cluster

            model = train_on_cluster(data, training, cluster, sample_rows)
        write_files(model_files(model, path, page))
    present_model(model, json)
    tell_report(page)
    if not json:
        tell(f"Saved the model as {path}" if path else "Not saved: add -o model.grove to keep it.")
