"""`ginigrove decide`."""

from typing import Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.options import checked_output, flag, shares, with_flags
from ginigrove.cli.output.terminal import tell
from ginigrove.runtime.files import write_files
from ginigrove.tables.options import ReadOptions


@with_flags(reading=options.reading_flags)
def decide(
    model: options.ModelPath,
    *,
    goal: options.Goal = None,
    threshold: options.Threshold = None,
    output: Annotated[str, flag("MODEL2", "Save the changed model here.", "-o", "--output")],
    confidence: options.Confidence = None,
    prevalence: options.Prevalence = None,
    review: options.Review = None,
    abstain: options.Abstain = None,
    data: Annotated[
        options.Text, flag("FILE", "Choose the threshold on these labelled rows.")
    ] = None,
    weight: options.Weight = None,
    group: options.Group = None,
    by: options.By = None,
    json: options.Json = False,
    reading: ReadOptions,
) -> None:
    """Change a model's goal or threshold, with no refit."""
    path = checked_output(output, model, data)
    from ginigrove.cli.output.summary import present_model
    from ginigrove.workflow.model.deciding import decide as decide_again
    from ginigrove.workflow.model.storage import load_state, model_bytes

    settings = shares(confidence, prevalence)
    for name, text in {"review": review, "abstain": abstain}.items():
        if text is not None:
            settings[name] = None if text.strip().lower() == "off" else text
    changed = decide_again(
        load_state(model), goal, threshold, data, reading, weight=weight, group=group, by=by,
        **settings,
    )  # fmt: skip
    write_files({path: model_bytes(changed)})
    present_model(changed, json)
    if not json:
        tell(f"Saved the model as {path}")
