"""`ginigrove predict`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.options import checked_output, flag, with_flags
from ginigrove.cli.output.terminal import progress_bar, tell, tell_warnings
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.options import ReadOptions


@with_flags(reading=options.reading_flags)
def predict(
    model: options.ModelPath,
    data: options.Data,
    *,
    output: Annotated[
        str,
        flag("FILE", "A .csv, .tsv or .parquet file, or - for standard output.", "-o", "--output"),
    ] = "-",
    reasons: Annotated[
        int | None, flag("K", "Add the K columns that move each row's score most.")
    ] = None,
    prefix: Annotated[str, flag("TEXT", "Begin the names of the new columns with this.")] = "",
    cluster: options.Cluster = None,
    reading: ReadOptions,
) -> None:
    """Write each row with its prediction and probability."""
    path = None if output == "-" else checked_output(output, model, data)
    with progress_bar(wanted=path is not None):
        from ginigrove.workflow.model.model import write_predictions
        from ginigrove.workflow.model.storage import load_state

        saved = load_state(model)
        if cluster is None:
            rows, notices = write_predictions(saved.predictor, data, path, prefix, reasons, reading)
        else:
            from ginigrove.cluster import predicting

            rows, notices = predicting.write_predictions(
                saved, data, cluster, reading, path, reasons=reasons, prefix=prefix
            )
    tell_warnings(notices)
    positive, threshold = saved.evaluation.positive, saved.evaluation.threshold
    rule = f", predicting {quote(positive)} where probability >= {threshold!r}"
    where = "" if path is None else f" to {path}"
    tell(f"Wrote {counted(rows, 'row')}{where}{'' if threshold is None else rule}")
