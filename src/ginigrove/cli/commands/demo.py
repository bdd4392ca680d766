"""`ginigrove demo`."""

from typing import Annotated

from ginigrove.cli.commands.options import flag
from ginigrove.cli.output.terminal import command_line, progress_bar, say, wrapped
from ginigrove.runtime.files import user_path


def demo(
    output: Annotated[
        str,
        flag("DIR", "Leave the table, model and report in this folder.", "-o", "--output"),
    ] = "ginigrove-demo",
) -> None:
    """Train on a small breast cancer table, and leave files to try."""
    folder = user_path(output)
    # A path that begins with a dash would be taken for a flag in the commands to try.
    folder = folder.absolute() if str(folder).startswith("-") else folder
    table, model, report = (folder / f"breast_cancer.{kind}" for kind in ("csv", "grove", "html"))
    with progress_bar():
        from ginigrove.cli.output.summary import present_model
        from ginigrove.workflow.train.demo import run_demo

        trained = run_demo(table, model, report)
    say([*wrapped("Telling malignant from benign breast tumours, by their cell nuclei."), ""])
    present_model(trained, False)
    commands = [
        ("predict", model, table, "-o", folder / "predictions.csv"),
        ("decide", model, "--goal", "recall:0.95", "-o", folder / "screening.grove"),
        ("train", table, "--target", "diagnosis", "--goal", "cost:fp=1,fn=20"),
    ]
    say(["", *wrapped(f"Open {report} in a browser to move the threshold yourself.")])
    say(wrapped(f"The table and the model are in {folder}. Try next:"))
    say(f"  {command_line(*words)}" for words in commands)
