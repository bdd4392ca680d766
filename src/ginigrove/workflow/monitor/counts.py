"""How many rows get a decision, beside the number that the model's held-out rows imply."""

import math
from dataclasses import dataclass, replace

from ginigrove.evaluation.goals import Budget
from ginigrove.evaluation.intervals import wilson
from ginigrove.runtime.codes import Code
from ginigrove.runtime.distributions import normal_quantile
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import counted
from ginigrove.workflow.results.evaluation import Evaluation

COUNT_ALPHA = 0.01
_FEWEST_ROWS = 20
_LEAST_ODDS_RATIO = 1.15  # A smaller change in the odds of a decision hardly matters.
# A group's rows are taken to be alike, but a few large groups must not hide every change.
_LARGEST_DESIGN_EFFECT = 20


@dataclass(frozen=True)
class Count:
    """The rows with one decision. `low` to `high` is the usual range of their number."""

    decision: str
    """It is "flagged", "review" or "undecided", or else "predicted", for the class `label`."""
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
        """Make a count from its `share` of the `rows` and the `usual` share, with no range yet."""
        expected = None if usual is None else usual * rows
        return cls(decision, label, round(share * rows), share, expected, usual, None, None, False)

    def judged(
        self, evaluation: Evaluation, rows: int, effective: float, alpha: float = COUNT_ALPHA
    ) -> "Count":
        """Return the count with its usual range. `effective` is the effective number of `rows`."""
        if self.expected_share is None or rows < _FEWEST_ROWS:
            return self
        trials = 1 / (1 / effective + 1 / _held_out_rows(evaluation))
        ratio = _LEAST_ODDS_RATIO * math.exp(_out_of_bag_bias(evaluation, self.expected_share))
        ends = wilson(self.expected_share, trials, normal_quantile(1 - alpha / 2))
        low, high = (
            effective * end * odds / (end * odds + (1 - end))
            for end, odds in zip(ends, (1 / ratio, ratio), strict=True)
        )
        # The range is widened to whole effective rows, since one heavy row may come by chance.
        least = round(math.floor(low) * rows / effective)
        most = min(round(math.ceil(high) * rows / effective), rows)
        return replace(self, low=least, high=most, shifted=not least <= self.rows <= most)


def check_flagged(
    evaluation: Evaluation, rows: int, flagged: int
) -> tuple[float | None, list[Notice]]:
    """Return how many `rows` the model should flag, and a warning if `flagged` is far from that.

    The number is None with no positive class, and under a budget, which fixes it.
    """
    if evaluation.confusion is None or has_budget(evaluation):
        return None, []
    usual = expected_share(evaluation)
    if rows < _FEWEST_ROWS:
        return rows * usual, []
    sizes = evaluation, rows, rows / design_effect(evaluation)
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
    return rows * usual, [Notice(Code.FLAG_RATE, message, count=flagged)]


def expected_share(evaluation: Evaluation) -> float:
    """The share of rows that a model with a positive class flags in use."""
    tp, fp, fn, tn = _cells(evaluation)
    prevalence = evaluation.prevalence
    if prevalence is None or not (tp + fn and fp + tn):
        return (tp + fp) / (tp + fp + fn + tn)
    return prevalence * tp / (tp + fn) + (1 - prevalence) * fp / (fp + tn)


def positive_share(evaluation: Evaluation) -> float:
    tp, fp, fn, tn = _cells(evaluation)
    return (tp + fn) / (tp + fp + fn + tn)


def has_budget(evaluation: Evaluation) -> bool:
    return evaluation.threshold is None and isinstance(evaluation.parsed_goal, Budget)


def design_effect(evaluation: Evaluation) -> float:
    """Return how many rows count as one independent row, if grouped as the model's rows were."""
    return min(evaluation.rows / (evaluation.groups or evaluation.rows), _LARGEST_DESIGN_EFFECT)


def _out_of_bag_bias(evaluation: Evaluation, share: float) -> float:
    """How far a decision's log odds may differ between the whole forest and its out-of-bag trees.

    A third of the trees give noisier scores, so more rows lie beyond the outer cuts. That counts
    most for a rare decision of a weak model. The two factors were measured.
    """
    if (forest := evaluation.forest) is None or evaluation.source != "oob":
        return 0.0
    rarity = -math.log(max(min(share, 1 - share), 0.01))
    noise = max(15, 30 * rarity * (1 - evaluation.metrics["roc_auc"].value))
    return noise / forest.trees / math.sqrt(forest.min_samples_leaf)


def _held_out_rows(evaluation: Evaluation) -> float:
    """The number of equal, independent rows that the model's figures are worth (Kish)."""
    rows = evaluation.weighted.effective_rows if evaluation.weighted else evaluation.rows
    if (prevalence := evaluation.prevalence) and 0 < (base := positive_share(evaluation)) < 1:
        rows /= prevalence**2 / base + (1 - prevalence) ** 2 / (1 - base)
    return rows / design_effect(evaluation)


def _cells(evaluation: Evaluation) -> tuple[float, ...]:
    confusion = (evaluation.weighted or evaluation).confusion
    assert confusion is not None
    return confusion.tp, confusion.fp, confusion.fn, confusion.tn
