"""What the reader of a result should do next."""

from collections.abc import Iterator

from ginigrove.report.blocks import Block, Rank, Section, Shell, name
from ginigrove.report.content import UNSAVED, Content
from ginigrove.runtime.text import shell_line

MORE_DETAILS = "Add --details for every figure, or --report FILE.html for a page to share."


def advice(content: Content, *, on_page: bool) -> Section:
    if content.comparison:
        steps = list(_after_comparing(content))
    elif content.diagnostics:
        steps = list(_after_training(content, on_page))
    else:
        steps = [_after_evaluating(content)]
    if on_page and content.thresholded:
        steps.append(
            "To miss fewer cases, or to raise fewer false alarms, move the threshold below."
        )
    if not on_page and content.saved is None:
        steps.append(MORE_DETAILS)
    return Section("next", "What to do next", steps, Rank.CORE)


def _after_training(content: Content, on_page: bool) -> Iterator[Block]:
    if content.saved is None:
        yield f"Next, run again with -o {UNSAVED} to save the model, then decide new rows:"
    elif on_page:
        yield "To decide the rows of a table such as new.csv, run:"
    else:
        yield "Next, decide new rows, or see every figure and write a page to share:"
    yield Shell(shell_line("predict", content.saved or UNSAVED, "new.csv", "-o", "scored.csv"))
    if content.saved is not None and not on_page:
        yield Shell(shell_line("show", content.saved, "--details", "--report", "report.html"))


def _after_comparing(content: Content) -> Iterator[Block]:
    if content.training:
        yield "Next, train the winner:"
        yield Shell(content.training)
    elif content.winner:
        yield f"Next, use {name(content.winner)}, if you can bear its mistakes."
    else:
        yield "There is no clear winner. Next, compare on more rows, or for another --goal."


def _after_evaluating(content: Content) -> str:
    use = "Next, use this rule if you can bear its mistakes."
    if not content.entries[0].score_name:
        return f"{use} To weigh them otherwise, evaluate scores in place of labels."
    if content.evaluation.positive is None:
        return f"{use} To focus on one class, name it with --positive."
    return f"{use} If not, say what they cost, as in --goal cost:fp=1,fn=20."
