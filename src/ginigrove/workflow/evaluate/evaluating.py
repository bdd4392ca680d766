"""`evaluate`: any model's scores or labels, or a saved model, against the true classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ginigrove.evaluation.settings import DEFAULT_CONFIDENCE
from ginigrove.runtime.errors import InputError
from ginigrove.workflow.evaluate.from_arrays import rows_of_arrays, rows_of_counts
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.options import keywords_of
from ginigrove.workflow.results.evaluating import compare_rows, evaluate_rows
from ginigrove.workflow.results.evaluation import (
    Comparison,
    Evaluation,
    warnings_of,
    with_score_column,
)
from ginigrove.workflow.results.notices import warn_caller
from ginigrove.workflow.results.scored import ScoredRows


def evaluate(
    data: Any = None,
    *,
    target: str | None = None,
    scores: Any = None,
    low_scores: Any = None,
    predicted: Any = None,
    model: Any = None,
    counts: Any = None,
    classes: Sequence[Any] | None = None,
    positive: Any = None,
    goal: str | None = None,
    threshold: float | Mapping[str, float] | None = None,
    review: str | None = None,
    abstain: str | None = None,
    group: Any = None,
    weight: Any = None,
    costs: Any = None,
    by: Any = None,
    seed: int = 0,
    confidence: float | None = DEFAULT_CONFIDENCE,
    prevalence: float | None = None,
    count: str | None = None,
    time: Any = None,
    **reading: Any,
) -> Any:
    """Evaluate `scores`, `predicted` labels, a `model` or four `counts` against the true classes.

    Parameters
    ----------
    data : array of true labels, or a path or frame
        It is a table when `target` or `model` is given. Then `scores`, `predicted`, `group`,
        `weight` and `by` name its columns, and otherwise they are arrays. pandas objects are
        paired by their index.
    target : str, optional
        The column of true classes. A model knows its own.
    scores : array, dict of arrays, str or list of str, optional
        The positive class's scores, or a column for each class, or those of several rival models.
    low_scores : array, dict of arrays, str or list of str, optional
        Scores on which the positive class is at the low end. They may be rivals of `scores`.
    predicted : array, dict of arrays, str or list of str, optional
    model : Model, path or fitted scikit-learn classifier, or a list or dict of them, optional
        Each is judged by its own decision, unless `goal` or `threshold` is given. A `Model`
        brings its own `weight`, `group` and `count` columns, where the table has them.
    counts : str, dict or ConfusionMatrix, optional
        In place of `data`, as in "tp=26,fp=14,fn=15,tn=58".
    classes : list, optional
        The order of a matrix of scores. By default the sorted labels.
    threshold : float, optional
        A fixed cut, or a dict of one for each rival score. Otherwise one is chosen for `goal`, and
        the figures are corrected for that.
    weight : array or str, optional
        Sampling weights: how many cases each row stands for.
    costs : dict of arrays, optional
        Without a table, the columns that a goal such as "cost:fp=5,fn=amount" names.
    by : array, dict of arrays, str or list of str, optional
        The figures are also given for each level, month or quantile band of these.
    time : array or str, optional
        The dates that a budget such as "top:100/month" goes by. A `Model` knows its own column.
    positive, goal, review, abstain, group, count, seed, confidence, prevalence, **reading
        As in `train`.

    Returns
    -------
    Evaluation
        Or, for rivals, a `Comparison` with their `evaluations` and paired `differences`.

    Examples
    --------
    >>> import ginigrove
    >>> result = ginigrove.evaluate([0, 0, 1, 1], scores=[0.1, 0.6, 0.4, 0.9], threshold=0.5)
    >>> result.metrics["roc_auc"].value, result.confusion.recall
    (0.75, 0.5)
    >>> ginigrove.evaluate(counts="tp=26,fp=14,fn=15,tn=58").metrics["precision"].value
    0.65
    """
    request = EvaluationRequest.from_keywords(keywords_of(locals()))
    if reading and not request.is_table:
        request.check()
        raise InputError(f"{next(iter(reading))}= is for reading a table. Leave it out for arrays.")
    result = evaluate_request(request)
    warn_caller(warnings_of(result))
    return result


def evaluate_request(request: EvaluationRequest) -> Evaluation | Comparison:
    request.check()
    return evaluate_rivals(read_rivals(request), request)


def read_rivals(request: EvaluationRequest) -> dict[str, ScoredRows]:
    """Return the rows once for each model, with that model's scores or labels."""
    if not request.is_table:  # Arrays need no Polars.
        return rows_of_arrays(request) if request.counts is None else rows_of_counts(request)
    from ginigrove.workflow.evaluate.from_models import rows_of_models
    from ginigrove.workflow.evaluate.from_table import rows_of_columns

    return rows_of_columns(request) if request.model is None else rows_of_models(request)


def evaluate_rivals(
    rivals: Mapping[str, ScoredRows], request: EvaluationRequest
) -> Evaluation | Comparison:
    """Evaluate one model, or compare several."""
    rivals = {name: replace(rows, inputs=request.inputs) for name, rows in rivals.items()}
    threshold = request.threshold
    if len(rivals) > 1:
        return compare_rows(rivals, request, threshold)
    ((name, rows),) = rivals.items()
    is_named = isinstance(threshold, Mapping) and name in threshold
    result = evaluate_rows(rows, request, threshold[name] if is_named else threshold)
    is_column = request.is_table and rows.kind in ("scores", "low_scores") and rows.scores.ndim == 1
    return with_score_column(result, name) if is_column else result
