"""`ginigrove decide`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.options import checked_output, flag, shares
from ginigrove.cli.output.terminal import tell
from ginigrove.runtime.files import write_files


def decide(
    model: options.ModelPath,
    *,
    goal: options.Goal = None,
    threshold: options.Threshold = None,
    output: Annotated[str, flag("MODEL2", "Save the changed model here.", "-o", "--output")],
    confidence: options.Confidence = None,
    prevalence: options.Prevalence = None,
    json: options.Json = False,
) -> None:
    """Change a model's goal or threshold, with no refit."""
    path = checked_output(output, model)
    from ginigrove.cli.output.summary import present
    from ginigrove.workflow.model.state import decide as decide_again
    from ginigrove.workflow.model.storage import load_state, model_bytes

    changed = decide_again(load_state(model), goal, threshold, **shares(confidence, prevalence))
    write_files({path: model_bytes(changed)})
    present(changed.evaluation, json)
    if not json:
        tell(f"Saved the model as {path}")
