"""What to do after `monitor`, which depends on what raised the alarm."""

from collections.abc import Iterator

from ginigrove.report.blocks import Rank, Section, Shell, name
from ginigrove.report.content import UNSAVED
from ginigrove.report.sections.advice import MORE_DETAILS
from ginigrove.report.sections.monitoring import Json, fallen_checks, period_shifts, shown_by
from ginigrove.runtime.text import shell_line


def monitor_advice(m: Json, *, on_page: bool) -> Section:
    blocks = [*next_steps(m, not on_page), "" if on_page else MORE_DETAILS]
    return Section("next", "What to do next", blocks, Rank.CORE)


def next_steps(m: Json, names_rare_levels: bool) -> Iterator[str]:
    """Yield sentences, each followed by the command that it speaks of."""
    model, shown = m["model"] or UNSAVED, shown_by(m, names_rare_levels)
    labelled = m["data"] if m["labelled"] and m["data"] else "labelled.csv"
    retraining = Shell(shell_line("train", labelled, "--like", model, "-o", "retrained.grove"))
    if fallen_checks(m, shown):
        yield "Next, check that the labels are complete. If they are, train on recent rows:"
        yield retraining
        return
    if not m["alarm"]:
        when = "To see every figure" if m["labelled"] else "When these rows have labels"
        yield f"Nothing needs doing now. {when}, evaluate the model on them:"
        yield Shell(shell_line("evaluate", labelled, "--model", model))
        return
    suspect = "these rows were"
    if m["shifted"]:
        suspect = f"{name(m['shifted'][0])} was"
    elif shifts := period_shifts(m, shown):
        suspect = f"in {name(shifts[0][1][0])}, {name(shifts[0][0]['column'])} was"
    step = "evaluate" if m["labelled"] else "label some rows and evaluate"
    yield (
        f"Next, check that {suspect} recorded as in training, and mend any fault. If the change "
        f"is real, {step} the model, and retrain it if it has got worse:"
    )
    yield Shell(shell_line("evaluate", labelled, "--model", model))
    yield retraining
