"""The `leakage` guard for a column that gives the answer only together with others.

Near-perfect scores are not suspicious in themselves: many honest tables have them, but spread over
several columns. So refit a small forest with and without the leading column, and compare.
"""

from dataclasses import replace

import numpy as np

from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.subsample import sample_by_class
from ginigrove.forest.matrix import Matrix
from ginigrove.metrics.ranking_scores import roc_auc_score
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import quote
from ginigrove.workflow.explain.diagnostics import Importance
from ginigrove.workflow.inputs.matrix import TrainingData
from ginigrove.workflow.inputs.options import TrainOptions
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.model.decision import ScoredRows
from ginigrove.workflow.train.fitting import fit_forest, given_parameters

_NEAR_PERFECT_AUC = 0.98
_LEAD_OVER_RUNNER_UP = 2.0
_COLLAPSED_AUC = 0.9
_ERROR_GROWTH = 8.0
_FEWEST_ROWS_A_CLASS = 15
_REFIT_ROWS = 4_000
_REFIT_TREES = 50


def leakage_notices(
    rows: TrainingRows, validation: ScoredRows, importance: Importance, options: TrainOptions
) -> list[Notice]:
    """A warning if near-perfect `validation` scores collapse without the leading column."""
    key = "permutation" if importance[0]["gini"] is None else "gini"
    gini = {e["column"]: e[key] or 0 for e in sorted(importance, key=lambda e: -(e[key] or 0))}
    if len(gini) < 2:
        return []
    leader, runner_up, *_ = gini
    # Repeated rows also give near-perfect scores, through whichever column tells rows apart.
    warned = {(notice.code, notice.column) for notice in rows.notices}
    warned -= set() if rows.originals is None else {("duplicates", None)}  # copies count once
    is_known = ("leakage", leader) in warned or any(code == "duplicates" for code, _ in warned)
    if is_known or gini[leader] < _LEAD_OVER_RUNNER_UP * gini[runner_up]:
        return []
    auc = _mean_auc(validation, rows.positive)
    if not auc >= _NEAR_PERFECT_AUC:
        return []
    size = max(_REFIT_ROWS, 2 * _FEWEST_ROWS_A_CLASS * len(rows.classes))
    sample = rows.encoded.take(
        sample_by_class(rows.codes, size, np.random.default_rng(options.seed))
    )._replace(weights=None, directions=None)
    plain = replace(options, params=None, bagging="uniform", trees=_REFIT_TREES)
    small = given_parameters(plain)
    kept = np.array([column != leader for column in rows.schema.origins.values()])
    others = Matrix(sample.matrix.cells[:, kept], sample.matrix.levels[kept])
    without = _refit_auc(sample._replace(matrix=others), small, rows.positive)
    if not without <= _COLLAPSED_AUC:
        return []
    # A small forest on few rows does worse anyway, so the fair baseline is another like it.
    if not 1 - without >= _ERROR_GROWTH * (1 - _refit_auc(sample, small, rows.positive)):
        return []
    message = (
        f"The scores are all but perfect (ROC AUC {auc:.3f}) and rest on {quote(leader)}: a trial "
        f"without it gets {without:.2f}. If it is not known when you must predict, give "
        f"--drop {quote(leader)}."
    )
    return [Notice("leakage", message, leader)]


def _refit_auc(data: TrainingData, parameters: ForestParameters, positive: int | None) -> float:
    scores = fit_forest(data, parameters).scores
    scored = ~np.isnan(scores[:, 0])
    scores = scores[scored] if positive is None else scores[scored, positive]
    return _mean_auc(ScoredRows(data.codes[scored], scores, None), positive)


def _mean_auc(rows: ScoredRows, positive: int | None) -> float:
    """Over the positive class, or else all classes, that have rows enough. NaN if none has."""
    columns = dict(enumerate(rows.scores.T)) if positive is None else {positive: rows.scores}
    counts = rows.counts(max(columns) + 1)
    areas = [
        roc_auc_score(rows.codes == code, scores, sample_weight=rows.repeats)
        for code, scores in columns.items()
        if min(counts[code], counts.sum() - counts[code]) >= _FEWEST_ROWS_A_CLASS
    ]
    return float(np.mean(areas)) if areas else np.nan
