"""`ginigrove train`."""

from typing import Annotated

from ginigrove.cli.options import Data, Json, Text, checked_output, flag, training_flags, with_flags
from ginigrove.cli.terminal import progress_bar, tell
from ginigrove.workflow.options import TrainOptions


@with_flags(options=training_flags)
def train(
    data: Data,
    *,
    output: Annotated[Text, flag("MODEL", "Save the model here.", "-o", "--output")] = None,
    json: Json = False,
    options: TrainOptions,
) -> None:
    """Fit a forest, and choose the threshold that suits a goal."""
    path = None if output is None else checked_output(output, data, options.test)
    with progress_bar():
        from ginigrove.cli.summary import present
        from ginigrove.workflow.training import train_model

        model = train_model(data, options)
        if path is not None:
            model.save(path)
    present(model.evaluation, json)
    if not json:
        tell(f"Saved the model as {path}" if path else "Not saved: add -o model.grove to keep it.")
