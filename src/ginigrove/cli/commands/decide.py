"""`ginigrove decide`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.formats import checked_form, present_model
from ginigrove.cli.commands.options import checked_output, flag, with_flags
from ginigrove.cli.output.terminal import tell
from ginigrove.runtime.files import write_files
from ginigrove.workflow.inputs.options import DecideOptions

_FLAGS = {name for name, _, _ in DecideOptions.declared()} - {"target", "positive", "seed"}


@with_flags(DecideOptions, only=_FLAGS, has_defaults=False)
def decide(
    model: options.ModelPath,
    *,
    output: Annotated[str, flag("MODEL2", "Save the changed model here.", "-o", "--output")],
    details: options.Details = False,
    json: options.Json = False,
    given: options.Keywords,
) -> None:
    """Change a model's goal or threshold, with no refit.

    \b
    Example:
      ginigrove decide churn.grove --goal cost:fp=1,fn=20 -o priced.grove
    """
    path = checked_output(output, model, given.get("data"))
    from ginigrove.workflow.model.deciding import decide as decide_again
    from ginigrove.workflow.model.storage import load_state, model_bytes

    changed = decide_again(load_state(model), given)
    write_files({path: model_bytes(changed)})
    present_model(changed, checked_form(json, details), path)
    if not json:
        tell(f"Saved the model as {path}")
