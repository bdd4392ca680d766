"""Several models side by side, and whether they can be told apart."""

from ginigrove.cli.output.figures import interval
from ginigrove.cli.output.groups import cost_lines, outcome_blocks, subgroup_blocks
from ginigrove.cli.output.summary import fact_lines, facts, paragraphs
from ginigrove.cli.output.terminal import aligned, shortened, wrapped
from ginigrove.evaluation.results import Difference
from ginigrove.report import words
from ginigrove.report.words import number
from ginigrove.runtime.text import quote
from ginigrove.workflow.results.evaluation import Comparison, Evaluation

_NAME_CELLS = 20


def comparison_lines(comparison: Comparison, heading: str | None = None) -> list[str]:
    first = next(iter(comparison.evaluations.values()))
    return paragraphs(
        wrapped(heading or words.verdict(comparison)),
        fact_lines(_shared_facts(comparison.evaluations) | {"Costs all at": comparison.priced_by}),
        _decision_lines(comparison.evaluations),
        cost_lines(comparison.evaluations),
        *(_metric_lines(comparison, metric) for metric in words.compared_metrics(comparison)),
        _mcnemar_lines(comparison),
        wrapped(words.provenance(first, first.basis)),
        *(
            [*wrapped(f"{shortened(model)}: {title}"), *lines]
            for model, e in comparison.evaluations.items()
            for title, *lines in outcome_blocks(e) + subgroup_blocks(e)
        ),
    )


def _shared_facts(evaluations: dict[str, Evaluation]) -> dict[str, str | None]:
    """The first model's facts that no other contradicts, and the goals."""
    first, *others = map(facts, evaluations.values())
    shared = {
        name: text
        for name, text in first.items()
        if all(other.get(name) in (text, None, "") for other in others)
    }
    goals = {model: e.goal for model, e in evaluations.items()}
    if len(set(goals.values())) == 1:
        return shared | {"Goal": next(iter(goals.values()))}
    own = (f"{goal or 'a fixed threshold'} for {quote(model)}" for model, goal in goals.items())
    return shared | {"Goal": "; ".join(own)}


def _decision_lines(evaluations: dict[str, Evaluation]) -> list[str]:
    rows = [["", "Threshold", "TP", "FP", "FN", "TN", "Precision", "Recall"]]
    for model, e in evaluations.items():
        if (c := words.tallies(e).confusion) is None:
            return []
        counts = map(words.amount, (c.tp, c.fp, c.fn, c.tn))
        rates = [number(e.metrics[key].value) for key in ("precision", "recall")]
        cut = "none" if e.threshold is None else "<=" * e.flags_low + repr(e.threshold)
        rows.append([shortened(model, _NAME_CELLS), cut, *counts, *rates])
    if all(e.threshold is None for e in evaluations.values()):
        rows = [row[:1] + row[2:] for row in rows]
    notes = {words.correction(e) for e in evaluations.values() if e.corrected}
    return aligned(rows) + [line for note in notes for line in wrapped(note, "  ")]


def _mcnemar_lines(comparison: Comparison) -> list[str]:
    pairs = {(d.first, d.second) for d in comparison.differences}
    rows = [
        [
            f"{shortened(test.first, 14)}, {shortened(test.second, 14)}",
            f"{test.only_first_right:,}",
            f"{test.only_second_right:,}",
            words.p_value(test.p_value),
        ]
        for test in comparison.mcnemar
        if (test.first, test.second) in pairs
    ]
    title = wrapped("McNemar's test, on the rows where only one of the two is right")
    note = wrapped(text, "  ") if (text := words.mcnemar_note(comparison)) else []
    return [*title, *aligned([["", "First", "Second", ""], *rows]), *note] if rows else []


def _metric_lines(comparison: Comparison, metric: str) -> list[str]:
    differences = [d for d in comparison.differences if d.metric == metric]
    if not differences:
        return []
    rows = [
        [shortened(model, _NAME_CELLS), number(estimate.value), interval(estimate), ""]
        for model, evaluation in comparison.evaluations.items()
        for estimate in [evaluation.metrics[metric]]
    ]
    title = f"{words.metric_name(metric)} and paired differences, with 95% intervals"
    return [title, *aligned(rows + list(map(_difference_row, differences)), "<>><")]


def _difference_row(d: Difference) -> list[str]:
    pair = f"{shortened(d.first, 14)} - {shortened(d.second, 14)}"
    value, low, high = (number(each, "+") for each in (d.value, d.low, d.high))
    return [pair, value, f"{low} to {high}", words.standing(d, "unclear")]
