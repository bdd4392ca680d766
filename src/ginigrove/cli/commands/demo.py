"""`ginigrove demo`."""

from typing import Annotated

from ginigrove.cli.commands.options import flag
from ginigrove.cli.output.terminal import command_line, progress_bar, say, tell_warnings, wrapped
from ginigrove.runtime.files import user_path


def demo(
    output: Annotated[
        str,
        flag("DIR", "Leave the tables, model and report in this folder.", "-o", "--output"),
    ] = "ginigrove-demo",
) -> None:
    """Train on a small breast cancer table, and leave files to try."""
    folder = user_path(output)
    # A path that begins with a dash would be taken for a flag in the commands to try.
    folder = folder.absolute() if str(folder).startswith("-") else folder
    table, model, report = (folder / f"breast_cancer.{kind}" for kind in ("csv", "grove", "html"))
    new = folder / "new_tumours.csv"
    with progress_bar():
        from ginigrove.cli.output.text import section_lines
        from ginigrove.report.outline import outline
        from ginigrove.workflow.model.state import model_content
        from ginigrove.workflow.train.demo import run_demo

        trained = run_demo(table, new, model, report)
    say(wrapped("Telling malignant from benign breast tumours, by their cell nuclei."))
    say(section_lines(outline(model_content(trained, drawn=False)), details=False))
    commands = [
        ("predict", model, new, "-o", folder / "predictions.csv"),
        ("decide", model, "--goal", "recall:0.95", "-o", folder / "screening.grove"),
        ("train", table, "--target", "diagnosis", "--goal", "cost:fp=1,fn=20"),
    ]
    say(["", *wrapped(f"Next, open {report} in a browser, or try these:")])
    say(f"  {command_line(*words)}" for words in commands)
    tell_warnings(trained.evaluation.warnings)
