"""Several models side by side, and whether they can be told apart."""

from ginigrove.cli.output.figures import interval, number
from ginigrove.cli.output.summary import fact_lines, facts, paragraphs
from ginigrove.cli.output.terminal import aligned, shortened, wrapped
from ginigrove.evaluation.results import Difference
from ginigrove.report import words
from ginigrove.workflow.results.evaluation import Comparison, Evaluation

_NAME_CELLS = 20


def comparison_lines(comparison: Comparison, heading: str | None = None) -> list[str]:
    first = next(iter(comparison.evaluations.values()))
    return paragraphs(
        wrapped(heading or words.verdict(comparison)),
        fact_lines(facts(first) | {"Goal": first.goal}),
        _decision_lines(comparison.evaluations),
        *(_metric_lines(comparison, metric) for metric in words.compared_metrics(comparison)),
        wrapped(words.provenance(first, first.basis)),
    )


def _decision_lines(evaluations: dict[str, Evaluation]) -> list[str]:
    rows = [["", "Threshold", "TP", "FP", "FN", "TN", "Precision", "Recall"]]
    for model, e in evaluations.items():
        if (c := e.confusion) is None:
            return []
        counts = [f"{int(count):,}" for count in (c.tp, c.fp, c.fn, c.tn)]
        rates = [number(e.metrics[key].value) for key in ("precision", "recall")]
        rows.append([shortened(model, _NAME_CELLS), repr(e.threshold), *counts, *rates])
    notes = {words.correction(e) for e in evaluations.values() if e.corrected}
    return aligned(rows) + [line for note in notes for line in wrapped(note, "  ")]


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
    return [pair, f"{d.value:+.3f}", f"{d.low:+.3f} to {d.high:+.3f}", words.standing(d, "unclear")]
