"""`ginigrove export`."""

from typing import Annotated

from typer import Option

from ginigrove.cli.commands.options import ModelPath, Text, checked_output, flag
from ginigrove.cli.output.terminal import progress_bar, tell, tell_warnings
from ginigrove.runtime.files import export_kind
from ginigrove.runtime.text import quote

_COLUMNS = (
    "Give each column by name: a category as strings, empty if missing; a number as float64, NaN "
    "if missing; a date as float64 seconds since 1970 in UTC."
)


def export(
    model: ModelPath,
    *,
    output: Annotated[str, flag("FILE", "Write a .onnx or a .sql file here.", "-o", "--output")],
    inputs: Annotated[
        str,
        flag(
            "FORM", "matrix, one input of numbers; or columns, an input for each.", section="ONNX"
        ),
    ] = "matrix",
    float64: Annotated[
        bool,
        Option(
            "--float64", help="Take float64, as predict does, not float32.", rich_help_panel="ONNX"
        ),
    ] = False,
    table: Annotated[
        Text, flag("NAME", "The table to read. By default cases.", section="SQL")
    ] = None,
    dialect: Annotated[
        Text, flag("NAME", "sqlite, duckdb or postgresql. By default it suits all.", section="SQL")
    ] = None,
) -> None:
    """Write a model, with its calibration and threshold, as ONNX or SQL."""
    path = checked_output(output, model, kind=(kind := export_kind(output)))
    with progress_bar():
        from ginigrove.workflow.model.export import export_model
        from ginigrove.workflow.model.storage import load_state

        notices = export_model(
            load_state(model), path, inputs=inputs, float64=float64, table=table, dialect=dialect
        )
    tell_warnings(notices)
    advice = (
        _COLUMNS if inputs == "columns" else "Its metadata lists the input's columns and levels."
    )
    if kind == "an SQL file":
        advice = f"It is one query over the table {quote(table or 'cases')}."
    tell(f"Exported the model as {path}. {advice}")
