"""How many rows get a decision, beside the number that the model's held-out rows imply."""

import math
from dataclasses import dataclass

from ginigrove.evaluation.intervals import wilson
from ginigrove.evaluation.results import Performance
from ginigrove.metrics.confusion import ConfusionMatrix
from ginigrove.runtime.distributions import normal_quantile
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted

FEWEST_ROWS = 20
COUNT_ALPHA = 0.01
# The odds of a decision may differ by this factor besides chance. Less hardly matters, and the
# whole forest does not score quite as its out-of-bag trees did.
_TOLERANCE = 1.15
# A group's rows are taken to be alike, but a few large groups must not hide every change.
_LARGEST_DESIGN_EFFECT = 20


@dataclass(frozen=True)
class Count:
    """The rows with one decision. `low` to `high` is the usual range of their number."""

    decision: str
    rows: int
    share: float
    expected: float
    expected_share: float
    low: int
    high: int
    shifted: bool


def check_flagged(
    evaluation: Performance, rows: int, flagged: int
) -> tuple[float | None, list[Notice]]:
    """The number of `rows` that a model is expected to flag, and a warning if `flagged` is far off.

    The number is None with no positive class, and under a budget, which fixes it.
    """
    if evaluation.confusion is None or has_budget(evaluation):
        return None, []
    weighted = evaluation.weighted and evaluation.weighted.confusion
    share = _flagged_share(weighted or evaluation.confusion, evaluation.prevalence)
    if rows < FEWEST_ROWS:
        return rows * share, []
    effective = rows / design_effect(evaluation), held_out_rows(evaluation)
    count = compare_count("flagged", flagged, rows, share, *effective)
    if count.shifted and weighted:
        # The rows may be a sample like the training rows, rather than what those stood for.
        share = _flagged_share(evaluation.confusion, None)
        as_sampled = compare_count("flagged", flagged, rows, share, *effective)
        count = count if as_sampled.shifted else as_sampled
    if not count.shifted:
        return count.expected, []
    message = (
        f"Flagged {flagged:,} of {counted(rows, 'row')} ({count.share:.1%}), where about "
        f"{round(count.expected):,} ({count.expected_share:.1%}) were expected. That is beyond "
        "chance, so the model's figures may not hold for these rows. `ginigrove monitor` shows "
        "which columns have shifted."
    )
    return count.expected, [Notice("flag_rate", message, count=flagged)]


def compare_count(
    decision: str, found: float, rows: int, share: float, effective: float, held_out: float,
    alpha: float = COUNT_ALPHA,
) -> Count:  # fmt: skip
    """`found` of `rows` against a `share`. The two rest on `effective` and `held_out` rows."""
    ends = wilson(share, 1 / (1 / effective + 1 / held_out), normal_quantile(1 - alpha / 2))
    low, high = (
        float(end * odds / (end * odds + 1 - end))
        for end, odds in zip(ends, (1 / _TOLERANCE, _TOLERANCE), strict=True)
    )
    # One row that stands for many may come or stay away by chance.
    step = rows / effective
    low, high = math.floor(low * effective) * step, min(math.ceil(high * effective) * step, rows)
    number, least, most = round(found), round(low), round(high)
    shifted = rows >= FEWEST_ROWS and not least <= number <= most
    return Count(decision, number, found / rows, share * rows, share, least, most, shifted)


def has_budget(evaluation: Performance) -> bool:
    return evaluation.threshold is None and str(evaluation.goal).startswith("top:")


def design_effect(evaluation: Performance) -> float:
    """How many rows count as one, if they come in groups as the model's did."""
    return min(evaluation.rows / (evaluation.groups or evaluation.rows), _LARGEST_DESIGN_EFFECT)


def held_out_rows(evaluation: Performance) -> float:
    """The number of equal, independent rows that the model's figures are worth (Kish)."""
    rows = evaluation.weighted.effective_rows if evaluation.weighted else evaluation.rows
    confusion = (evaluation.weighted or evaluation).confusion
    if confusion is not None and (prevalence := evaluation.prevalence) is not None:
        base = (confusion.tp + confusion.fn) / sum(_cells(confusion))
        rows /= prevalence**2 / base + (1 - prevalence) ** 2 / (1 - base) if 0 < base < 1 else 1
    return rows / design_effect(evaluation)


def _flagged_share(confusion: ConfusionMatrix, prevalence: float | None) -> float:
    tp, fp, fn, tn = _cells(confusion)
    if prevalence is None or not (tp + fn and fp + tn):
        return (tp + fp) / (tp + fp + fn + tn)
    return prevalence * tp / (tp + fn) + (1 - prevalence) * fp / (fp + tn)


def _cells(confusion: ConfusionMatrix) -> tuple[float, ...]:
    return confusion.tp, confusion.fp, confusion.fn, confusion.tn
