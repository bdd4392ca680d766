"""`ginigrove train`."""

from dataclasses import replace
from typing import Annotated

from ginigrove.cli.commands.options import (
    Cluster,
    Data,
    Json,
    Report,
    Text,
    checked_output,
    checked_report,
    flag,
    training_flags,
    with_flags,
)
from ginigrove.cli.output.terminal import progress_bar, tell, tell_report
from ginigrove.runtime.errors import InputError
from ginigrove.workflow.inputs.options import TrainOptions


@with_flags(options=training_flags)
def train(
    data: Data,
    *,
    output: Annotated[Text, flag("MODEL", "Save the model here.", "-o", "--output")] = None,
    report: Report = None,
    json: Json = False,
    cluster: Cluster = None,
    sample_rows: Annotated[
        int | None, flag("N", "On a cluster, grow each batch of trees on about N rows.")
    ] = None,
    options: TrainOptions,
) -> None:
    """Fit a forest, and choose the threshold that suits a goal."""
    path = None if output is None else checked_output(output, data, options.test)
    page = checked_report(report, data, options.test)
    if path and page and path.resolve() == page.resolve():
        raise InputError(f"-o and --report both name {path}. Give each its own file.")
    if sample_rows is not None and cluster is None:
        raise InputError("--sample-rows is for a cluster. Add --cluster local, or leave it out.")
    with progress_bar():
        from ginigrove.cli.output.summary import present
        from ginigrove.runtime.files import write_files
        from ginigrove.workflow.model.state import model_content
        from ginigrove.workflow.model.storage import model_bytes
        from ginigrove.workflow.results.reporting import report_bytes
        from ginigrove.workflow.train.training import train_model

        if cluster is None:
            model = train_model(data, options)
        else:
            from ginigrove.cluster.training import train_on_cluster

            model = train_on_cluster(data, options, cluster, sample_rows)
        files = {} if path is None else {path: model_bytes(model)}
        if page is not None:
            files[page] = report_bytes(model_content(replace(model, path=path)))
        write_files(files)
    present(model.evaluation, json)
    tell_report(page)
    if not json:
        tell(f"Saved the model as {path}" if path else "Not saved: add -o model.grove to keep it.")
