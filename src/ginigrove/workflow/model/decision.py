"""Held-out scores to a threshold and its figures. `train`, `decide` and `compare` all end here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.calibrator import Calibrator, Scores
from ginigrove.evaluation.results import Performance
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import counted
from ginigrove.workflow.inputs.metadata import Metadata
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.results.cautions import cautions

if TYPE_CHECKING:
    from ginigrove.workflow.inputs.rows import LabelledRows

_NO_METADATA = Metadata()


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Rows that their trees never saw, with the raw scores that a decision rests on."""

    codes: NDArray[Any]
    scores: Scores
    groups: NDArray[np.integer[Any]] | None
    repeats: NDArray[np.integer[Any]] | None = None
    """For merged counts: the rows that each item stands for, whose scores lie from its own up to
    the next item's."""
    metadata: Metadata = _NO_METADATA

    def counts(self, n_classes: int) -> NDArray[np.int64]:
        return np.bincount(self.codes, self.repeats, n_classes).astype(np.int64)


def scored_rows(rows: "LabelledRows", scores: Scores, some: Any = slice(None)) -> ScoredRows:
    """`some` of the rows, with their `scores`."""
    groups = None if rows.groups is None else rows.groups[some]
    return ScoredRows(rows.codes[some], scores, groups, None, rows.metadata.take(some))


@dataclass(frozen=True)
class TrainingRecord:
    """What training found that no later decision changes, and the settings for making one."""

    source: str
    basis: str
    """What the validation rows are, in words."""
    rows: int
    """That the forest was trained on."""
    notices: tuple[Notice, ...]
    seed: int
    confidence: float | None
    prevalence: float | None
    review: str | None = None
    abstain: str | None = None
    base_rate: float | None = None
    """The share of positives in calibration, once other rows have become the validation rows."""


@dataclass(frozen=True, eq=False)
class HeldOutData:
    record: TrainingRecord
    validation: ScoredRows
    test: ScoredRows | None
    digests: NDArray[np.uint32]
    """Hashes of the training rows, or of a sample of them, for the `duplicates` warning."""


def training_record(
    options: TrainOptions, source: str, basis: str, rows: int, notices: Sequence[Notice] = ()
) -> TrainingRecord:
    settings = int(options.seed), options.confidence, options.prevalence
    return TrainingRecord(
        source, basis, rows, tuple(notices), *settings, options.review, options.abstain
    )


def choose_and_evaluate(
    held_out: HeldOutData,
    calibrator: Calibrator,
    classes: Sequence[Label],
    goal: str | None,
    threshold: float | None,
) -> tuple[Performance, str]:
    """The figures with every warning, and what rows they come from, in words.

    Validation rows choose the threshold. Test rows, if there are any, give the figures.
    """
    from ginigrove.evaluation.arrays import evaluate_arrays  # which a saved model does not need

    record = held_out.record

    def evaluate(rows: ScoredRows, source: str, **decision: Any) -> Performance:
        return evaluate_arrays(
            labels_of(classes, rows.codes),
            scores=calibrator.calibrated(rows.scores),
            classes=classes,
            positive=None if calibrator.positive is None else classes[calibrator.positive],
            groups=rows.groups,
            repeats=rows.repeats,
            seed=record.seed,
            confidence=record.confidence,
            prevalence=record.prevalence,
            source=source,
            **vars(rows.metadata),
            **decision,
        )

    chosen = evaluate(
        held_out.validation, record.source, goal=goal, threshold=threshold, review=record.review,
        abstain=record.abstain, base_rate=record.base_rate,
        calibrated_here=record.base_rate is None,
    )  # fmt: skip
    result, basis, notices = chosen, record.basis, [*record.notices, *chosen.warnings]
    if held_out.test is not None:
        rule = DecisionRule.of(chosen, classes)
        result = evaluate(held_out.test, "test", rule=rule).chosen_on(chosen)
        notices += result.warnings
        basis = f"{counted(result.rows, 'test row')} that the model never saw"
        if chosen.corrected:
            basis += f". The threshold was chosen beforehand, on {record.basis}"
    notices += cautions(result, own_scores=True)
    return replace(result, warnings=tuple(dict.fromkeys(notices))), basis


def labels_of(classes: Sequence[Label], codes: NDArray[np.integer[Any]]) -> NDArray[Any]:
    # Objects keep every label's type and bits, and a long name costs a pointer a row.
    return np.array(classes, object)[codes]
