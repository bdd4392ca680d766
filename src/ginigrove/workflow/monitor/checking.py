"""Checking the sums of some rows against what the model's held-out rows and profiles imply."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ginigrove.evaluation.intervals import Z, wilson
from ginigrove.evaluation.results import Estimate
from ginigrove.metrics.formulas import ratio
from ginigrove.runtime.distributions import normal_quantile
from ginigrove.runtime.spelling import Label
from ginigrove.workflow.monitor import counts
from ginigrove.workflow.monitor.columns import Floats, Reference, pooled_levels
from ginigrove.workflow.monitor.counts import COUNT_ALPHA, Count
from ginigrove.workflow.monitor.results import Check, Labelled
from ginigrove.workflow.monitor.tally import Tally
from ginigrove.workflow.results.evaluation import Evaluation
from ginigrove.workflow.results.selection import LabelCounts, find_selection

SELECTIVE = "only the flagged rows have labels, so missed cases cannot be counted"
# With COUNT_ALPHA, these leave a margin under 5% of false alarms.
COLUMN_ALPHA, _LABEL_ALPHA = 0.03, 0.004
_KEPT_SHARE = 0.8  # A figure has fallen if it is surely below this share of what was expected.


def column_shares(
    tally: Tally, evaluation: Evaluation, references: Sequence[Reference]
) -> Iterator[tuple[Reference, Floats]]:
    """Yield each column's reference, with a bin for any level that took over, and its shares."""
    total, rows, start = tally.implied.sum(), _effective_rows(tally, evaluation), 0
    for reference, bins in zip(references, tally.bins, strict=True):
        own = slice(start, start + pooled_levels(reference.column))
        yield reference.with_takeover(bins / total, tally.levels[own] / total, rows)
        start = own.stop


def _effective_rows(tally: Tally, evaluation: Evaluation) -> float:
    return tally.implied.sum() ** 2 / tally.squares / counts.design_effect(evaluation)


def check(
    tally: Tally,
    evaluation: Evaluation,
    classes: Sequence[Label],
    references: Sequence[Reference],
    tables: int,
    judges_counts: bool,
    cut_by: str | None = None,
) -> Check:
    """Check the rows that `tally` sums for shifted columns and decisions, and fallen figures.

    `tables` checks in all share the chance of a false alarm. The column that the rows were
    `cut_by` is bound to differ, and is passed over.
    """
    total, effective = tally.implied.sum(), _effective_rows(tally, evaluation)
    spreads = column_shares(tally, evaluation, references)
    others = [(each, shares) for each, shares in spreads if each.column.name != cut_by]
    alpha = COLUMN_ALPHA / tables / max(len(others), 1)
    columns = tuple(each.compare(shares, effective, alpha) for each, shares in others)
    decisions = _decisions(tally, evaluation, classes)
    if judges_counts:
        alpha = COUNT_ALPHA / tables / len(decisions)
        decisions = [each.judged(evaluation, tally.rows, effective, alpha) for each in decisions]
    shifted = tuple(each.column for each in columns if each.shifted)
    alarm = bool(shifted) or any(each.shifted for each in decisions)
    flagged, is_whole = None, True
    if evaluation.positive is None:
        implied = {"accuracy": np.trace(tally.implied) / total}
    else:
        flagged = decisions.pop(0)
        missed, caught = tally.implied[1]
        # A table of flagged rows alone says nothing of the cases that were missed.
        usually_left = 1 - counts.expected_share(evaluation)
        is_whole = usually_left < 0.1 or 1 - flagged.share > 0.1 * usually_left
        implied = {
            "precision": ratio(caught, tally.implied[:, 1].sum()),
            "recall": ratio(caught, caught + missed) if is_whole else math.nan,
            "positive_rate": (caught + missed) / total,
        }
    implied = {key: float(value) for key, value in implied.items()}
    labelled = _labelled(tally, evaluation, implied, is_whole, _LABEL_ALPHA / tables / 2)
    alarm |= bool(labelled and labelled.fallen)
    return Check(tally.rows, alarm, shifted, flagged, tuple(decisions), implied, labelled, columns)


def _decisions(tally: Tally, evaluation: Evaluation, classes: Sequence[Label]) -> list[Count]:
    total, is_free = tally.implied.sum(), not counts.has_budget(evaluation)

    def count(decision: str, weight: float, usual: float, label: Label | None = None) -> Count:
        share, rows = float(weight / total), tally.rows
        return Count.of(decision, label, share, float(usual) if is_free else None, rows)

    predicted = tally.implied.sum(axis=0)
    review, undecided = tally.held_back
    if evaluation.positive is None:
        sums = np.sum((evaluation.weighted or evaluation).matrix, axis=0)
        usual = dict(zip(evaluation.labels, sums / sums.sum(), strict=True))
        pairs = zip(classes, predicted, strict=True)
        found = [count("predicted", weight, usual.get(label, 0), label) for label, weight in pairs]
    else:
        found = [count("flagged", predicted[1], counts.expected_share(evaluation))]
    if evaluation.review:
        found.append(count("review", review, evaluation.review.bands[1].share.value))
    if evaluation.abstention:
        found.append(count("undecided", undecided, 1 - evaluation.abstention.kept.value))
    return found


def _labelled(
    tally: Tally, evaluation: Evaluation, implied: dict[str, float], is_whole: bool, alpha: float
) -> Labelled | None:
    """Measure what the labels allow, and name the figures that have fallen beyond chance."""
    if not tally.labelled.any():
        return None
    design_effect, z = counts.design_effect(evaluation), normal_quantile(1 - alpha)

    def has_fallen(key: str, sums: Floats, squares: Floats) -> bool:
        # A period may rightly have other figures than the whole, and a budget's go by its table.
        own, usual = evaluation.metrics[key], implied[key]
        if not counts.has_budget(evaluation):
            usual = float(np.fmin(usual, own.value))
        least = usual * min(_KEPT_SHARE, own.low / own.value) if own.value > 0 else 0.0
        return _rate(sums, squares, "", z).high < least

    if evaluation.positive is None:
        right = tally.labelled[:, 1], tally.labelled_squares[:, 1] * design_effect
        fallen = ("accuracy",) if has_fallen("accuracy", *right) else ()
        return Labelled(0, int(tally.labelled_rows.sum()), None, None, _rate(*right, ""), fallen)
    # Each label stands for the unlabelled rows with the same decision.
    coverage = np.nan_to_num(ratio(tally.labelled.sum(axis=0), tally.implied.sum(axis=0)))
    scale = 1 / np.where(coverage > 0, coverage, np.inf)
    sums, squares = tally.labelled * scale, tally.labelled_squares * scale**2 * design_effect
    precision = _rate(sums[:, 1], squares[:, 1], "no flagged row has a label")
    recall = _rate(sums[1], squares[1], "no labelled row is positive")
    # The sums are of weights, and the detector takes the number of equal rows that they are worth.
    rows = tally.implied.sum() / tally.squares
    (cleared, flagged), (all_cleared, all_flagged) = (
        rows * own.sum(axis=0) for own in (tally.labelled, tally.implied)
    )
    found = LabelCounts(
        labelled=(flagged, cleared),
        unlabelled=(round(all_flagged - flagged, 6), round(all_cleared - cleared, 6)),
        is_share_telling=True,
        expected_misses=0.0 if sums[1, 0] else tally.implied[1, 0] * coverage[0] * rows,
        share_below=0.0 if is_whole else 1.0,
    )
    if find_selection(found):
        recall = Estimate.undefined(SELECTIVE)
    elif not coverage[1] and tally.implied[:, 1].any():
        recall = precision  # That is undefined, for the same reason.
    n_others, n_flagged = map(int, tally.labelled_rows.sum(axis=0))
    counted = {"precision": (sums[:, 1], squares[:, 1])}
    if not math.isnan(recall.value):
        counted["recall"] = sums[1], squares[1]
    names = tuple(key for key, own in counted.items() if has_fallen(key, *own))
    return Labelled(n_flagged, n_others, precision, recall, None, names)


def _rate(sums: Floats, squares: Floats, reason: str, z: float = Z) -> Estimate:
    """Return `sums[1]` as a share of both sums, with Wilson's interval for the effective rows."""
    if not sums.any():
        return Estimate.undefined(reason)
    share = sums[1] / sums.sum()
    return Estimate.within(share, wilson(share, sums.sum() ** 2 / squares.sum(), z), "wilson")
