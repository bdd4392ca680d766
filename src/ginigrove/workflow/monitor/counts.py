"""How many rows get a decision, beside the number that the model's held-out rows imply."""

import math
from dataclasses import dataclass, replace

from ginigrove.evaluation.intervals import wilson
from ginigrove.evaluation.results import Performance
from ginigrove.runtime.distributions import normal_quantile
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import counted

COUNT_ALPHA = 0.01
_FEWEST_ROWS = 20
# The odds of a decision may differ by this factor besides chance. Less hardly matters, and the
# whole forest does not score quite as its out-of-bag trees did.
_TOLERANCE = 1 / 1.15, 1.15
# A group's rows are taken to be alike, but a few large groups must not hide every change.
_LARGEST_DESIGN_EFFECT = 20


@dataclass(frozen=True)
class Count:
    """The rows with one decision. `low` to `high` is the usual range of their number."""

    decision: str
    """One of flagged, review and undecided, or else predicted, as `label`."""
    label: Label | None
    rows: int
    share: float
    expected: float | None
    expected_share: float | None
    low: int | None
    high: int | None
    shifted: bool

    @classmethod
    def of(
        cls, decision: str, label: Label | None, share: float, usual: float | None, rows: int
    ) -> "Count":
        """A `share` of the `rows` beside the `usual` one, with no range yet."""
        expected = None if usual is None else usual * rows
        return cls(decision, label, round(share * rows), share, expected, usual, None, None, False)

    def judged(
        self, rows: int, effective: float, held_out: float, alpha: float = COUNT_ALPHA
    ) -> "Count":
        """With its range, where the two shares rest on `effective` and on `held_out` rows."""
        if self.expected_share is None or rows < _FEWEST_ROWS:
            return self
        trials, z = 1 / (1 / effective + 1 / held_out), normal_quantile(1 - alpha / 2)
        low, high = (
            effective * end * odds / (end * odds + 1 - end)
            for end, odds in zip(wilson(self.expected_share, trials, z), _TOLERANCE, strict=True)
        )
        # Out to whole effective rows, since one row that stands for many may come by chance.
        least = round(math.floor(low) * rows / effective)
        most = min(round(math.ceil(high) * rows / effective), rows)
        return replace(self, low=least, high=most, shifted=not least <= self.rows <= most)


def check_flagged(
    evaluation: Performance, rows: int, flagged: int
) -> tuple[float | None, list[Notice]]:
    """The number of `rows` that a model is expected to flag, and a warning if `flagged` is far off.

    The number is None with no positive class, and under a budget, which fixes it.
    """
    if evaluation.confusion is None or has_budget(evaluation):
        return None, []
    usual = expected_share(evaluation)
    if rows < _FEWEST_ROWS:
        return rows * usual, []
    sizes = rows, rows / design_effect(evaluation), held_out_rows(evaluation)
    count = Count.of("flagged", None, flagged / rows, usual, rows).judged(*sizes)
    if count.shifted and evaluation.weighted:
        # The rows may be a sample like the training rows, rather than what those stood for.
        sampled = (evaluation.confusion.tp + evaluation.confusion.fp) / evaluation.rows
        if not Count.of("flagged", None, count.share, sampled, rows).judged(*sizes).shifted:
            return rows * sampled, []
    if not count.shifted:
        return rows * usual, []
    message = (
        f"Flagged {flagged:,} of {counted(rows, 'row')} ({count.share:.1%}), where about "
        f"{round(rows * usual):,} ({usual:.1%}) were expected. That is beyond chance, so the "
        "model's figures may not hold for these rows. `ginigrove monitor` shows what has shifted."
    )
    return rows * usual, [Notice("flag_rate", message, count=flagged)]


def expected_share(evaluation: Performance) -> float:
    """The share of rows that a model with a positive class flags in use."""
    (tp, fp, fn, tn), prevalence = _cells(evaluation), evaluation.prevalence
    if prevalence is None or not (tp + fn and fp + tn):
        return (tp + fp) / (tp + fp + fn + tn)
    return prevalence * tp / (tp + fn) + (1 - prevalence) * fp / (fp + tn)


def positive_share(evaluation: Performance) -> float:
    tp, fp, fn, tn = _cells(evaluation)
    return (tp + fn) / (tp + fp + fn + tn)


def has_budget(evaluation: Performance) -> bool:
    return evaluation.threshold is None and str(evaluation.goal).startswith("top:")


def design_effect(evaluation: Performance) -> float:
    """How many rows count as one, if they come in groups as the model's did."""
    return min(evaluation.rows / (evaluation.groups or evaluation.rows), _LARGEST_DESIGN_EFFECT)


def held_out_rows(evaluation: Performance) -> float:
    """The number of equal, independent rows that the model's figures are worth (Kish)."""
    rows = evaluation.weighted.effective_rows if evaluation.weighted else evaluation.rows
    if (prevalence := evaluation.prevalence) and 0 < (base := positive_share(evaluation)) < 1:
        rows /= prevalence**2 / base + (1 - prevalence) ** 2 / (1 - base)
    return rows / design_effect(evaluation)


def _cells(evaluation: Performance) -> tuple[float, ...]:
    confusion = (evaluation.weighted or evaluation).confusion
    assert confusion is not None
    return confusion.tp, confusion.fp, confusion.fn, confusion.tn
