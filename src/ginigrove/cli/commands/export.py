"""`ginigrove export`."""

from typing import Annotated

from typer import Option

from ginigrove.cli.commands.options import ModelPath, checked_output, flag
from ginigrove.cli.output.terminal import progress_bar, tell, tell_warnings


def export(
    model: ModelPath,
    *,
    output: Annotated[str, flag("FILE.onnx", "Write the ONNX model here.", "-o", "--output")],
    float64: Annotated[
        bool, Option("--float64", help="Take float64 input, as predict does, rather than float32.")
    ] = False,
) -> None:
    """Write a model, with its calibration and threshold, as ONNX."""
    path = checked_output(output, model)
    with progress_bar():
        from ginigrove.workflow.model.export import export_onnx
        from ginigrove.workflow.model.storage import load_state

        notices = export_onnx(load_state(model), path, float64=float64)
    tell_warnings(notices)
    tell(f"Exported the model as {path}. Its metadata lists the input's columns and levels.")
