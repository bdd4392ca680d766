"""Labels that exist only, or mostly, for the flagged rows, and so hide the missed cases."""

import math
from dataclasses import replace

import numpy as np

from ginigrove.evaluation.results import Estimate, Performance, Subgroups
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted
from ginigrove.workflow.evaluate.rows import JudgedRows, Output
from ginigrove.workflow.results.cautions import SELECTION_REMEDY

_CODE = "selective_labels"
_UNKNOWN = Estimate.undefined("only flagged rows have labels")
_CHANCE, _ERRORS, _LEAST_RATIO = 0.001, 3.3, 1.25


def checked_for_selection(result: Performance, rows: JudgedRows, output: Output) -> Performance:
    """`result`, with a warning and less what is unknown if its rows were picked by their flags."""
    if (counts := result.confusion) is None:
        return result
    if rows.unlabelled and result.threshold is None and str(result.goal).startswith("top:"):
        message = (
            f"The budget was spent on the labelled rows alone, whereas `predict` also ranks the "
            f"other {rows.unlabelled:,}. To judge its flags, evaluate its output with --predicted."
        )
        result = _warned(result, message)
    flagged, unflagged = counts.tp + counts.fp, counts.fn + counts.tn
    others_flagged = _unlabelled_flags(result, output)
    others_unflagged = rows.unlabelled - (others_flagged or 0)
    if not unflagged:
        is_unusual = (
            output.usually_flagged is not None and output.usually_flagged**flagged < _CHANCE
        )
        if others_unflagged or is_unusual:
            return _with_precision_alone(result)
        if result.corrected:  # The goal chose to flag every row, and `flags_all` says so.
            return result
        message = (
            "Every row is flagged. If the other rows were left out for want of a label, recall is "
            "not 1 but unknown, and only precision holds."
        )
        return _warned(result, message)
    if output.kind == "model" and np.ndim(output.values) == 1 and counts.tp and not counts.fn:
        expected = np.sort(output.values)[: int(unflagged)].sum()
        if math.exp(-expected) < _CHANCE:
            message = (
                f"No case is missed, though the model expects about {expected:,.0f} among the "
                "unflagged rows. If rows that nobody checked were filled in as negative, recall is "
                "not 1 but unknown: leave their labels blank."
            )
            return _warned(result, message)
    if others_flagged is None or not flagged or result.weighted is not None:
        return result
    sizes = np.array([flagged + others_flagged, unflagged + others_unflagged])
    (high, low), share = np.array([flagged, unflagged]) / sizes, result.rows / sizes.sum()
    error = math.sqrt(share * (1 - share) * (1 / sizes).sum())
    if high - low <= _ERRORS * error or high < _LEAST_RATIO * low:
        return result
    message = (
        f"{high:.0%} of the rows that score high enough to be flagged have a label, but only "
        f"{low:.0%} of the others, so recall is likely to be overstated. {SELECTION_REMEDY}"
    )
    return _warned(result, message)


def _warned(result: Performance, message: str) -> Performance:
    return replace(result, warnings=(*result.warnings, Notice(_CODE, message, result.target)))


def is_selective(result: Performance) -> bool:
    """Whether only its precision is known, so that curves of its scores would mislead."""
    return result.metrics["recall"] is _UNKNOWN


def _unlabelled_flags(result: Performance, output: Output) -> int | None:
    """How many of the rows without a label would be flagged, if that can be told."""
    if output.unlabelled is None or np.ndim(output.unlabelled) != 1:
        return None
    if output.kind == "predicted":
        return int(np.count_nonzero(output.unlabelled == result.positive))
    threshold = result.threshold
    if threshold is None:  # Under row costs or a budget, take the cut that flags as many.
        assert result.confusion is not None
        if not (unflagged := result.confusion.fn + result.confusion.tn):
            return None
        threshold = float(np.quantile(output.values, unflagged / result.rows))
    return int(np.count_nonzero(output.unlabelled >= threshold))


def _with_precision_alone(result: Performance) -> Performance:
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
    message = (
        f"All {counted(result.rows, 'row')} with a label are flagged, so the missed cases are "
        f"unseen and only precision is known. {SELECTION_REMEDY}"
    )
    result = replace(result, metrics=known(result.metrics), by=by, deciles=(), total_cost=None)
    return _warned(replace(result, warnings=()), message)
