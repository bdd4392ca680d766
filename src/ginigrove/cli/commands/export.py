"""`ginigrove export`."""

from typing import Annotated

from typer import Option

from ginigrove.cli.commands.options import ModelPath, checked_output, flag
from ginigrove.cli.output.terminal import progress_bar, tell, tell_warnings

_COLUMNS = (
    "Give each column by name: a category as strings, empty if missing; a number as float64, NaN "
    "if missing; a date as float64 seconds since 1970 in UTC."
)


def export(
    model: ModelPath,
    *,
    output: Annotated[str, flag("FILE.onnx", "Write the ONNX model here.", "-o", "--output")],
    inputs: Annotated[
        str, flag("FORM", "matrix, one input of numbers; or columns, a named input for each.")
    ] = "matrix",
    float64: Annotated[
        bool, Option("--float64", help="Take a float64 matrix, as predict does, not float32.")
    ] = False,
) -> None:
    """Write a model, with its calibration and threshold, as ONNX."""
    path = checked_output(output, model, kind="an ONNX file")
    with progress_bar():
        from ginigrove.workflow.model.export import export_onnx
        from ginigrove.workflow.model.storage import load_state

        notices = export_onnx(load_state(model), path, inputs=inputs, float64=float64)
    tell_warnings(notices)
    advice = (
        _COLUMNS if inputs == "columns" else "Its metadata lists the input's columns and levels."
    )
    tell(f"Exported the model as {path}. {advice}")
