"""Choosing a threshold on the held-out scores of a model, and taking its figures from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.evaluation.settings import DecisionSettings
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted
from ginigrove.workflow.inputs.options import TEST_HEADING
from ginigrove.workflow.model.recalibrating import cross_fitted, with_cross_fitted
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Evaluation
from ginigrove.workflow.results.scored import ScoredRows, scored_rows
from ginigrove.workflow.results.selection import has_precision_alone

if TYPE_CHECKING:
    from ginigrove.workflow.inputs.rows import LabelledRows


@dataclass(frozen=True)
class TrainingRecord:
    """The facts of a model's training, which no later decision changes."""

    source: str
    """How the validation rows were held out: "oob", "cv" or "test"."""
    basis: str
    """What the validation rows are, in words."""
    rows: int
    """The number of rows that the model was trained on."""
    notices: tuple[Notice, ...] = ()
    base_rate: float | None = None
    """The share of positives in calibration, once other rows have become the validation rows."""
    recalibrated: str | None = None
    """The method, if those other rows were also used to recalibrate. `base_rate` is then None."""


@dataclass(frozen=True, eq=False)
class HeldOutData:
    """All that a model needs to choose its threshold again. Its scores are not calibrated."""

    record: TrainingRecord
    settings: DecisionSettings
    validation: ScoredRows
    """The rows that choose the threshold."""
    test: ScoredRows | None
    """Any other rows, which then give the figures."""
    digests: NDArray[np.uint32]
    """Hashes of the training rows, or of a sample of them, which show when those come again."""


def calibrate(validation: ScoredRows, positive: int | None) -> tuple[Calibrator, ScoredRows]:
    """Fit the calibrator. Return it, and the rows with just the scores that a decision needs."""
    codes, scores, weights = validation.codes, validation.scores, validation.metadata.weights
    calibrator = Calibrator.fit(codes, scores, positive, weights)
    return calibrator, replace(validation, scores=calibrator.deciding(scores))


def score_later_rows(predictor: Predictor, rows: "LabelledRows") -> ScoredRows:
    """Score rows that the model did not learn from, before calibration."""
    scores, unlabelled = (
        None if features is None else predictor.calibrator.deciding(predictor.raw_scores(features))
        for features in (rows.features, rows.unlabelled)
    )
    return replace(scored_rows(rows, scores), unlabelled=unlabelled, notices=rows.notices)


def calibrated_rows(
    rows: ScoredRows, predictor: Predictor, usual: ScoredRows | None = None
) -> ScoredRows:
    """Return the rows with calibrated scores. `usual` are the model's own held-out rows."""
    calibrated, positive = predictor.calibrator.calibrated, predictor.calibrator.positive
    return replace(
        rows,
        scores=calibrated(rows.scores),
        unlabelled=None if rows.unlabelled is None else calibrated(rows.unlabelled),
        usual=None if usual is None or positive is None else calibrated_rows(usual, predictor),
        classes=predictor.classes,
        positive=None if positive is None else predictor.classes[positive],
    )


def choose_and_evaluate(
    held_out: HeldOutData, predictor: Predictor, target: str, threshold: float | None = None
) -> tuple[Evaluation, HeldOutData]:
    """Choose the threshold on the validation rows, and take the figures from any test rows.

    Test rows are set aside if only the flagged ones have labels, so the data are returned too.
    """
    from ginigrove.workflow.results.evaluating import evaluate_rows  # `predict` does not need it.

    if threshold is not None:  # A fixed threshold takes the place of the goal.
        held_out = replace(held_out, settings=replace(held_out.settings, goal=None))
    record, settings, test = held_out.record, held_out.settings, held_out.test
    validation = replace(validation_rows(held_out, predictor), target=target)
    chosen = evaluate_rows(validation, settings, threshold)
    if method := record.recalibrated:
        scores = cross_fitted(held_out.validation, predictor.calibrator, method, settings.seed)
        crossed = evaluate_rows(replace(validation, scores=scores), settings, threshold)
        chosen = with_cross_fitted(chosen, crossed)
    if test is None:
        return _with_record(chosen, record.basis, record.notices), held_out
    rule = DecisionRule.of(chosen, predictor.classes)
    rows = replace(calibrated_rows(test, predictor, held_out.validation), rule=rule, target=target)
    # The test rows follow the rule, and choose nothing for themselves.
    result = evaluate_rows(rows, replace(settings, goal=None, review=None, abstain=None))
    notices = [
        n.headed(TEST_HEADING)
        if n.code in (Code.SELECTIVE_LABELS, Code.FEW_POSITIVES) and n not in test.notices
        else n
        for n in result.warnings
    ]
    selective = tuple(
        n for n in notices if n.code == Code.SELECTIVE_LABELS and n not in test.notices
    )
    if has_precision_alone(result):
        told = replace(selective[0], message=f"{selective[0].message} The figures leave them out.")
        record = replace(record, notices=(*record.notices, told))
        held_out = replace(held_out, record=record, test=None)
        return _with_record(chosen, record.basis, record.notices), held_out
    basis = f"{counted(result.rows, 'test row')} that the model never saw"
    if chosen.corrected:
        basis += f". The threshold was chosen beforehand, on {record.basis}"
    if chosen.floor and not chosen.floor.supported:  # A floor that was never met is not missed.
        notices = [notice for notice in notices if notice.code != Code.FLOOR_MISSED]
    of_choice = [n for n in chosen.warnings if all(n.code != own.code for own in notices)]
    result = replace(result.chosen_on(chosen), warnings=(*of_choice, *notices))
    held_out = replace(held_out, test=replace(test, notices=(*test.notices, *selective)))
    return _with_record(result, basis, record.notices), held_out


def validation_rows(held_out: HeldOutData, predictor: Predictor) -> ScoredRows:
    """Return the rows that choose the threshold, with probabilities."""
    record, rows = held_out.record, calibrated_rows(held_out.validation, predictor)
    is_own = record.base_rate is None
    return replace(rows, source=record.source, base_rate=record.base_rate, calibrated_here=is_own)


def _with_record(result: Evaluation, basis: str, notices: Sequence[Notice]) -> Evaluation:
    return replace(result, basis=basis, warnings=tuple(dict.fromkeys([*notices, *result.warnings])))
