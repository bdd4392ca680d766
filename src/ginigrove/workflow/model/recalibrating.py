"""Figures that allow for a calibration having been fitted on the rows that give them."""

from dataclasses import replace

import numpy as np

from ginigrove.evaluation.calibrator import Calibrator, Scores
from ginigrove.evaluation.results import Estimate, Metrics
from ginigrove.workflow.results.evaluation import Evaluation
from ginigrove.workflow.results.scored import ScoredRows

_FOLDS = 10
# A calibration keeps the rows in order, so it cannot flatter these.
_OF_RANKING = ("roc_auc", "average_precision", "ks")


def cross_fitted(rows: ScoredRows, calibrator: Calibrator, method: str, seed: int) -> Scores:
    """Return each row's probability under a recalibration that was fitted on the other folds."""
    # Folds with equal shares of the classes would all find the same intercept.
    units = np.arange(len(rows.codes)) if rows.groups is None else rows.groups
    folds = np.random.default_rng(seed).permutation(int(units.max()) + 1)[units] % _FOLDS
    weights = np.ones(len(folds)) if rows.metadata.weights is None else rows.metadata.weights
    kinds = rows.codes if calibrator.positive is None else rows.codes == calibrator.positive
    probabilities = calibrator.calibrated(rows.scores)
    for fold in np.unique(folds):
        others = (folds != fold) & (weights > 0)
        if len(np.unique(kinds[others])) > 1:
            given = None if rows.metadata.weights is None else weights[others]
            fitted = calibrator.recalibrated(rows.codes[others], rows.scores[others], given, method)
            probabilities[folds == fold] = fitted.calibrated(rows.scores[folds == fold])
    return probabilities


def with_cross_fitted(face: Evaluation, crossed: Evaluation) -> Evaluation:
    """Take from `crossed` the figures that the calibration bears on, and keep their face values.

    A chosen threshold or a plain budget goes by the order of the rows, so its figures stay.
    """
    goal = face.parsed_goal
    goes_by_order = face.corrected or (
        face.threshold is None and not goal.costs and not goal.has_threshold
    )
    names = ["brier"] if goes_by_order else [n for n in face.metrics if n not in _OF_RANKING]
    metrics = face.metrics | {n: _expected(face.metrics[n], crossed.metrics[n]) for n in names}
    result = replace(face, metrics=Metrics(metrics))
    if goes_by_order:
        return result
    if (cost := face.total_cost) and crossed.total_cost:
        cost = replace(cost, decision=_expected(cost.decision, crossed.total_cost.decision))
    return replace(result, total_cost=cost, corrected=True)


def _expected(face: Estimate, crossed: Estimate) -> Estimate:
    return replace(crossed, face_value=face.face_value)
