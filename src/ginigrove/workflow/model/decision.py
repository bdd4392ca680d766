"""From kept scores to a threshold and its figures. `train` and `decide` both end here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.arrays import evaluate_arrays
from ginigrove.evaluation.calibrator import Calibrator, Scores
from ginigrove.evaluation.results import Performance
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted
from ginigrove.tables.checks.overlap import Digests
from ginigrove.tables.columns.labels import Label
from ginigrove.workflow.results.cautions import cautions
from ginigrove.workflow.results.evaluation import Evaluation, described


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Rows that the trees which scored them never saw. `scores` are `Calibrator.deciding` ones."""

    codes: NDArray[np.integer[Any]]
    scores: Scores
    groups: NDArray[np.integer[Any]] | None
    repeats: NDArray[np.integer[Any]] | None = None
    """For merged counts: the rows that each item stands for, whose scores lie from its own up to
    the next item's."""

    def counts(self, n_classes: int) -> NDArray[np.int64]:
        return np.bincount(self.codes, self.repeats, n_classes).astype(np.int64)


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


@dataclass(frozen=True, eq=False)
class HeldOutData:
    record: TrainingRecord
    validation: ScoredRows
    test: ScoredRows | None
    digests: Digests
    """By these the model knows its training rows, or a sample of them, again."""


def judge(
    evidence: HeldOutData,
    scale: Calibrator,
    classes: Sequence[Label],
    goal: str | None,
    threshold: float | None,
) -> Evaluation:
    """Validation rows choose the threshold. Test rows, if there are any, give the figures."""
    record = evidence.record

    def figures(rows: ScoredRows, source: str, threshold: float | None) -> Performance:
        return evaluate_arrays(
            labels_of(classes, rows.codes),
            scores=scale.calibrated(rows.scores),
            classes=classes,
            positive=None if scale.positive is None else classes[scale.positive],
            goal=goal,
            threshold=threshold,
            groups=rows.groups,
            repeats=rows.repeats,
            seed=record.seed,
            confidence=record.confidence,
            prevalence=record.prevalence,
            source=source,
        )

    chosen = figures(evidence.validation, record.source, threshold)
    judged, basis, notices = chosen, record.basis, [*record.notices, *chosen.warnings]
    if evidence.test is not None:
        judged = figures(evidence.test, "test", chosen.threshold)
        judged = replace(judged, goal=chosen.goal, floor=chosen.floor, stability=chosen.stability)
        notices += judged.warnings
        basis = f"{counted(judged.rows, 'test row')} that the model never saw"
        if chosen.corrected:
            basis += f". The threshold was chosen beforehand, on {record.basis}"
    notices += cautions(judged, own_scores=True)
    return described(judged, basis=basis, training_rows=record.rows, warnings=tuple(notices))


def labels_of(classes: Sequence[Label], codes: NDArray[np.integer[Any]]) -> NDArray[Any]:
    # Objects keep every label's type and bits, and a long name costs a pointer a row.
    return np.array(classes, object)[codes]
