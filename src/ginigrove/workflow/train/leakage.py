"""The `leakage` guard for a column that gives the answer only together with others.

Near-perfect scores are not suspicious in themselves: many honest tables have them, but spread over
several columns. So refit a small forest with and without the leading column, and compare.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ginigrove.metrics.ranking_scores import roc_auc_score
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import quote
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.train.fitting import Recipe
from ginigrove.workflow.train.tuning import Hyperparameters
from ginigrove.workflow.train.validation import Validation

_NEAR_PERFECT_AUC = 0.98
_LEAD_OVER_RUNNER_UP = 2.0
_COLLAPSED_AUC = 0.9
_ERROR_GROWTH = 8.0
_FEWEST_ROWS_A_CLASS = 15
_REFIT_ROWS = 4_000
_REFIT_TREES = 50


def dependence_notices(
    rows: TrainingRows, validation: Validation, gini: dict[str, float], options: TrainOptions
) -> list[Notice]:
    """`gini` holds each column's importance, the highest first."""
    if len(gini) < 2:
        return []
    leader, runner_up, *_ = gini
    # Repeated rows also give near-perfect scores, through whichever column tells rows apart.
    is_known = any(
        n.code == "duplicates" or (n.code, n.column) == ("leakage", leader) for n in rows.notices
    )
    if is_known or gini[leader] < _LEAD_OVER_RUNNER_UP * gini[runner_up]:
        return []
    auc = _mean_auc(rows.codes[validation.rows], validation.scores, rows.positive)
    if not auc >= _NEAR_PERFECT_AUC:
        return []
    sample = _sample(rows.codes, options.seed)
    others = [name for name, origin in rows.schema.origins.items() if origin != leader]
    without = _refit_auc(rows, sample, others, options)
    if not without <= _COLLAPSED_AUC:
        return []
    # A small forest on few rows does worse anyway, so the fair baseline is another like it.
    if not 1 - without >= _ERROR_GROWTH * (1 - _refit_auc(rows, sample, None, options)):
        return []
    message = (
        f"The scores are all but perfect (ROC AUC {auc:.3f}) and rest on {quote(leader)}: a trial "
        f"without it gets {without:.2f}. If it is not known when you must predict, give "
        f"--drop {quote(leader)}."
    )
    return [Notice("leakage", message, leader)]


def _sample(codes: NDArray[np.int32], seed: int) -> NDArray[np.intp]:
    """About the same number of rows from each class, so that a rare one keeps all of its own."""
    counts = np.bincount(codes)
    chance = max(_REFIT_ROWS / len(counts), 2 * _FEWEST_ROWS_A_CLASS) / counts
    return np.flatnonzero(np.random.default_rng(seed).random(len(codes)) < chance[codes])


def _refit_auc(
    rows: TrainingRows, sample: NDArray[np.intp], names: list[str] | None, options: TrainOptions
) -> float:
    part = rows.part(sample)
    part = part if names is None else part._replace(features=part.features[names])
    small = Recipe(replace(options, trees=_REFIT_TREES, bagging="uniform"), Hyperparameters())
    codes, scores = part.codes, small.fit(part).oob_decision_function_
    scored = ~np.isnan(scores[:, 0])
    return _mean_auc(codes[scored], scores[scored], rows.positive)


def _mean_auc(codes: NDArray[np.int32], scores: NDArray[np.float64], positive: int | None) -> float:
    """Over the positive class, or else all classes, that have rows enough. NaN if none has."""
    counts = np.bincount(codes, minlength=scores.shape[1])
    areas = [
        roc_auc_score(codes == code, scores[:, code])
        for code in (range(len(counts)) if positive is None else [positive])
        if min(counts[code], len(codes) - counts[code]) >= _FEWEST_ROWS_A_CLASS
    ]
    return float(np.mean(areas)) if areas else np.nan
