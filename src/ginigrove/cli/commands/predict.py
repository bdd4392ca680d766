"""`ginigrove predict`."""

from typing import TYPE_CHECKING, Annotated

from ginigrove.cli.commands import options
from ginigrove.cli.commands.options import checked_output, flag, with_flags
from ginigrove.cli.output.terminal import progress_bar, tell, tell_warnings
from ginigrove.runtime.text import counted, printable, quote
from ginigrove.tables.options import ReadOptions

if TYPE_CHECKING:
    from ginigrove.workflow.model.predicting import RowCounts
    from ginigrove.workflow.model.state import ModelState

_OUTPUT = "A .csv, .tsv, .parquet or .jsonl file, or - for standard output."
_MOST_WAYS = 6


@with_flags(ReadOptions)
def predict(
    model: options.ModelPath,
    data: options.Data,
    *,
    output: Annotated[str, flag("FILE", _OUTPUT, "-o", "--output")] = "-",
    reasons: Annotated[
        int | None, flag("K", "Add the K columns that move each row's score most.")
    ] = None,
    reasons_for: Annotated[
        str, flag("WHAT", "score, or prediction: only what pushed a row toward its class.")
    ] = "score",
    against: Annotated[
        options.Text, flag("MODEL", "Add an earlier model's decisions, and mark those that change.")
    ] = None,
    what_if: Annotated[
        list[str] | None,
        flag("COL", "Add its nearest value at which the decision changes. Repeatable."),
    ] = None,
    prefix: Annotated[str, flag("TEXT", "Begin the names of the new columns with this.")] = "",
    cluster: options.Cluster = None,
    given: options.Keywords,
) -> None:
    """Write each row with its prediction and probability.

    \b
    Example:
      ginigrove predict churn.grove new.csv --reasons 3 -o scored.csv
    """
    reading = ReadOptions.from_keywords(given)
    path = None if output == "-" else checked_output(output, model, data, against, kind="a table")
    with progress_bar(wanted=path is not None):
        from ginigrove.cli.output.text import plain
        from ginigrove.report.sections.rule import rule_sentences
        from ginigrove.workflow.model.predicting import Request, write_predictions
        from ginigrove.workflow.model.storage import load_state

        saved, old = load_state(model), None if against is None else load_state(against).predictor
        request = Request(reasons, reasons_for, prefix, old, what_if)
        if cluster is None:
            tally, notices = write_predictions(saved, data, path, request, reading, tell_warnings)
        else:
            from ginigrove.cluster import predicting

            tally, notices = predicting.write_predictions(
                saved, data, cluster, reading, request, path
            )
    tell_warnings(notices)
    where = "" if path is None else f" to {path}"
    tell(f"Wrote {counted(tally.rows, 'row')}{where}")
    for sentence in rule_sentences(saved.evaluation):
        tell(plain(sentence))
    if counts := _count_words(saved, tally):
        tell(counts)
    if against is not None:
        tell(_change_words(saved, tally, against))
    if what_if:
        tell("The what-if values describe the model. They are no claim about causes.")


def _count_words(model: "ModelState", tally: "RowCounts") -> str:
    from ginigrove.workflow.monitor.counts import check_flagged

    rows, flagged, sentences = tally.rows, tally.flagged, []
    if model.evaluation.positive is not None:
        expected, _ = check_flagged(model.evaluation, rows, flagged)
        beside = "" if expected is None else f", against about {expected:,.0f} expected"
        sentences.append(f"Flagged {counted(flagged, 'row')} ({flagged / rows:.1%}){beside}.")
    if model.predictor.rule.abstain_threshold is not None:
        among = f", {tally.flagged_and_undecided:,} of them among those" if sentences else ""
        share = tally.undecided / rows
        sentences.append(f"Left {counted(tally.undecided, 'row')} undecided ({share:.1%}){among}.")
    return " ".join(sentences)


def _change_words(model: "ModelState", tally: "RowCounts", against: str) -> str:
    opening, total = f"Against {printable(against)},", tally.changes.total()
    if not total:
        return f"{opening} no decision changed."
    labels = [*map(quote, model.predictor.classes), "undecided"]
    ways = [
        f"{n:,} from {labels[old]} to {labels[new]}"
        for (old, new), n in tally.changes.most_common()
    ]
    if len(labels) == 3 and len(ways) == 1 and min(pair := next(iter(tally.changes))) >= 0:
        ways.append(f"0 from {labels[pair[1]]} to {labels[pair[0]]}")
    if len(ways) > _MOST_WAYS:
        rest = total - sum(n for _, n in tally.changes.most_common(_MOST_WAYS))
        ways[_MOST_WAYS:] = [f"{rest:,} in other ways"]
    share = f"{counted(total, 'decision')} ({total / tally.rows:.1%})"
    return f"{opening} {share} changed: {', '.join(ways)}."
