"""The `leakage` guard for a column that gives the answer only together with others.

Near-perfect scores are not suspicious in themselves: many honest tables have them, but spread over
several columns. So refit a small forest with and without the leading column, and compare.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.fit.subsample import sample_by_class
from ginigrove.forest.matrix import Matrix
from ginigrove.metrics.ranking_scores import roc_auc_score
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import quote
from ginigrove.workflow.inputs.matrix import TrainingData
from ginigrove.workflow.inputs.rows import TrainingRows
from ginigrove.workflow.results.scored import ScoredRows
from ginigrove.workflow.train.fitting import fit_forest, given_parameters

_NEAR_PERFECT_AUC = 0.98
_LEAD_OVER_RUNNER_UP = 2.0
_COLLAPSED_AUC = 0.9
_ERROR_GROWTH = 8.0
_FEWEST_ROWS_A_CLASS = 15
_REFIT_ROWS = 4_000
_REFIT_TREES = 50


def leakage_notices(
    rows: TrainingRows, validation: ScoredRows, importances: Mapping[str, float]
) -> list[Notice]:
    """Warn if near-perfect `validation` scores collapse without the most important column."""
    gini = dict(sorted(importances.items(), key=lambda item: -item[1]))
    options = rows.options
    if len(gini) < 2:
        return []
    leader, runner_up, *_ = gini
    # A recurring id that was not grouped also gives near-perfect scores, and has its own warning.
    warned = {(notice.code, notice.column) for notice in rows.notices if notice.column}
    is_known = (Code.LEAKAGE, leader) in warned or any(
        code == Code.DUPLICATES for code, _ in warned
    )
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
    return [Notice(Code.LEAKAGE, message, leader)]


def _refit_auc(data: TrainingData, parameters: ForestParameters, positive: int | None) -> float:
    scores = fit_forest(data, parameters).scores
    scored = ~np.isnan(scores[:, 0])
    scores = scores[scored] if positive is None else scores[scored, positive]
    return _mean_auc(ScoredRows(data.codes[scored], scores, None), positive)


def _mean_auc(rows: ScoredRows, positive: int | None) -> float:
    """Return the ROC AUC of the positive class, or else the mean over all classes.

    A class with too few rows is left out, and the result is NaN if none is left.
    """
    columns = dict(enumerate(rows.scores.T)) if positive is None else {positive: rows.scores}
    counts = rows.counts(max(columns) + 1)
    areas = [
        roc_auc_score(rows.codes == code, scores, sample_weight=rows.repeats)
        for code, scores in columns.items()
        if min(counts[code], counts.sum() - counts[code]) >= _FEWEST_ROWS_A_CLASS
    ]
    return float(np.mean(areas)) if areas else np.nan
