"""Labels that exist only, or mostly, for the flagged rows, and so hide the missed cases."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ginigrove.evaluation.results import Estimate, Performance, Subgroups
from ginigrove.runtime.text import counted
from ginigrove.workflow.results.scored import ScoredRows

_REMEDY = "Label a random sample of the other rows too, and give --weight for it."
_UNKNOWN = Estimate.undefined("only flagged rows have labels")
_CHANCE, _ERRORS, _LEAST_RATIO, _LEAST_SHARE_BELOW = 0.001, 3.3, 1.25, 0.5


class LabelCounts(NamedTuple):
    """How a table's labels lie among its flagged rows and its other rows."""

    labelled: tuple[float, float]
    """The numbers of flagged and of unflagged rows that have a label."""
    unlabelled: tuple[float, float]
    """The same for the rows without a label. They count as unflagged if they cannot be scored."""
    is_share_telling: bool
    """False where weights allow for uneven labels, or where the other rows have no scores."""
    expected_misses: float
    """If no labelled case was missed, how many the model's probabilities imply. Otherwise 0."""
    share_below: float
    """The share of other rows that score below every labelled one. It is 0 if that is chance."""


class Selection(NamedTuple):
    message: str
    is_total: bool
    """Whether the rows that score low have no labels at all, so that only precision is known."""


def find_selection(counts: LabelCounts) -> Selection | None:
    """Say how the labels were selected by the scores, or return None if nothing shows that."""
    (flagged, unflagged), (others_flagged, others_unflagged) = counts.labelled, counts.unlabelled
    if not unflagged and (others_unflagged or counts.share_below):
        message = (
            f"All {counted(round(flagged), 'row')} with a label are flagged, so the missed cases "
            f"are unseen and only precision is known. {_REMEDY}"
        )
        return Selection(message, True)
    if counts.share_below > _LEAST_SHARE_BELOW:
        message = (
            f"Only rows that score high have labels, so the missed cases are unseen. {_REMEDY}"
        )
        return Selection(message, others_unflagged > 0)
    if math.exp(-counts.expected_misses) < _CHANCE:
        message = (
            f"No case is missed, though the model expects about {counts.expected_misses:,.0f} "
            "among the unflagged rows. If rows that nobody checked were filled in as negative, "
            "recall is not 1 but unknown: leave their labels blank."
        )
        return Selection(message, False)
    if not (counts.is_share_telling and flagged and unflagged):
        return None
    sizes = np.array([flagged + others_flagged, unflagged + others_unflagged])
    (high, low), share = np.array(counts.labelled) / sizes, (flagged + unflagged) / sizes.sum()
    error = math.sqrt(max(share * (1 - share), 0) * (1 / sizes).sum())
    if high - low <= _ERRORS * error or high < _LEAST_RATIO * low:
        return None
    message = (
        f"{high:.0%} of the rows that score high enough to be flagged have a label, but only "
        f"{low:.0%} of the others, so recall is likely to be overstated. {_REMEDY}"
    )
    return Selection(message, False)


def selection_of(rows: ScoredRows, result: Performance) -> Selection | None:
    """Say how the scores selected which rows have labels, or return None if nothing shows that."""
    if (confusion := result.confusion) is None or rows.calibrated_here:
        return None
    flagged, unflagged = confusion.tp + confusion.fp, confusion.fn + confusion.tn
    others_flagged, expected_misses = _unlabelled_flags(rows, result), 0.0
    if rows.kind == "model" and np.ndim(rows.scores) == 1 and confusion.tp and not confusion.fn:
        order = np.argsort(rows.scores)
        sizes = np.ones(len(order)) if rows.repeats is None else rows.repeats[order]
        expected_misses = float((rows.scores[order] * sizes)[np.cumsum(sizes) <= unflagged].sum())
    counts = LabelCounts(
        (flagged, unflagged),
        (others_flagged or 0, rows.n_unlabelled - (others_flagged or 0)),
        others_flagged is not None and result.weighted is None,
        expected_misses,
        _share_below(rows, result.rows),
    )
    return find_selection(counts)


def _unlabelled_flags(rows: ScoredRows, result: Performance) -> int | None:
    """Count the rows without a label that would be flagged, if that can be told."""
    if rows.unlabelled is None or np.ndim(rows.unlabelled) != 1:
        return None
    stands_for = rows.n_unlabelled / max(len(rows.unlabelled), 1)  # A cluster scores a sample.
    if rows.kind == "predicted":
        return round(stands_for * np.count_nonzero(rows.unlabelled == result.positive))
    threshold = result.threshold
    if threshold is None:  # Under row costs or a budget, take the cut that flags as many.
        assert result.confusion is not None
        if not (unflagged := result.confusion.fn + result.confusion.tn):
            return None
        threshold = float(np.quantile(rows.scores, unflagged / result.rows))
    return round(stands_for * np.count_nonzero(rows.unlabelled >= threshold))


def _share_below(rows: ScoredRows, size: int) -> float:
    """Return the share of unlabelled or usual rows below all labelled scores, if beyond chance."""
    others, repeats = rows.unlabelled, None
    if (others is None or not len(others)) and rows.usual is not None:
        others, repeats = rows.usual.scores, rows.usual.repeats
    if (
        rows.kind == "predicted"
        or np.ndim(others) != 1
        or np.ndim(rows.scores) != 1
        or not len(others)
    ):
        return 0.0
    below = float(np.average(others < np.min(rows.scores), weights=repeats))
    n_others = len(others) if repeats is None else int(repeats.sum())
    # The chance that so many of the others all fall below, if labels were missing at random.
    chance = max((1 - below) ** size, (n_others / (n_others + size)) ** (below * n_others))
    return below if chance < _CHANCE else 0.0


def has_precision_alone(result: Performance) -> bool:
    """Whether `with_precision_alone` made this result, so that curves of it would mislead."""
    return result.metrics["recall"] is _UNKNOWN


def with_precision_alone(result: Performance) -> Performance:
    """Return the result with every figure but precision undefined, as only flags have labels."""

    def known(metrics: dict[str, Estimate]) -> dict[str, Estimate]:
        # Restating for a prevalence rests on recall and specificity.
        holds = {"precision": metrics["precision"]} if result.prevalence is None else {}
        return dict.fromkeys(metrics, _UNKNOWN) | holds

    by = result.by and {
        column: Subgroups(
            tuple(replace(level, metrics=known(level.metrics)) for level in own.levels),
            tuple(gap for gap in own.gaps if gap.metric == "precision"),
        )
        for column, own in result.by.items()
    }
    metrics = known(result.metrics)
    return replace(result, metrics=metrics, by=by, deciles=(), total_cost=None, warnings=())
