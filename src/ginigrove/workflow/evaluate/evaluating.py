"""`evaluate`: any model's scores or labels, or a saved model, against the true classes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ginigrove.evaluation.arrays import evaluate_arrays
from ginigrove.evaluation.comparison import compare_arrays
from ginigrove.evaluation.results import Difference, Performance
from ginigrove.metrics.inputs import as_numbers
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import counted, quote
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.evaluate.rows import JudgedRows, Output, rows_of_arrays, rows_of_counts
from ginigrove.workflow.evaluate.selective import checked_for_selection, is_selective
from ginigrove.workflow.inputs.options import DEFAULT_CONFIDENCE, from_arguments, read_options
from ginigrove.workflow.results.cautions import cautions
from ginigrove.workflow.results.evaluation import (
    Comparison,
    Evaluation,
    ReportData,
    as_evaluation,
    labelled_scores,
    warnings_of,
)
from ginigrove.workflow.results.notices import warn_caller

_SCORE_NAMES = {"model": "probability", "predicted": ""}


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
    **reading: Any,
) -> Any:
    """Evaluate `scores`, `predicted` labels, a `model` or four `counts` against the true classes.

    Parameters
    ----------
    data : array of true labels, or a path or frame
        It is a table when `target` or `model` is given. Then `scores`, `predicted`, `group`,
        `weight` and `by` name its columns, and otherwise they are arrays.
    target : str, optional
        The column of true classes. A model knows its own.
    scores : array, dict of arrays, str or list of str, optional
        The positive class's scores, or a column for each class, or those of several rival models.
    low_scores : array, dict of arrays, str or list of str, optional
        Scores on which the positive class is at the low end. They may be rivals of `scores`.
    predicted : array, dict of arrays, str or list of str, optional
    model : Model, path or fitted scikit-learn classifier, or a list or dict of them, optional
        Each is judged by its own decision, unless `goal` or `threshold` is given.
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
    positive, goal, review, abstain, group, seed, confidence, prevalence, **reading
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
    request = from_arguments(EvaluationRequest, locals(), options=read_options(reading))
    if reading and not request.is_table:
        request.check()
        raise InputError(f"{next(iter(reading))}= is for reading a table. Leave it out for arrays.")
    result = evaluate_request(request)
    warn_caller(warnings_of(result))
    return result


def evaluate_request(request: EvaluationRequest) -> Evaluation | Comparison:
    request.check()
    return evaluate_rows(read_rows(request), request, request.inputs)


def read_rows(request: EvaluationRequest) -> JudgedRows:
    if not request.is_table:  # Arrays need no Polars.
        return rows_of_arrays(request) if request.counts is None else rows_of_counts(request)
    from ginigrove.workflow.evaluate.from_models import rows_of_models
    from ginigrove.workflow.evaluate.from_table import rows_of_columns

    return rows_of_columns(request) if request.model is None else rows_of_models(request)


def evaluate_rows(
    rows: JudgedRows, request: EvaluationRequest, inputs: tuple[Path, ...]
) -> Evaluation | Comparison:
    """`inputs` are the files that the report must not replace."""
    settings = settings_of(rows, request)
    outputs = {name: _rising(output) for name, output in rows.outputs.items()}
    given: Any = request.threshold
    thresholds = dict(given) if isinstance(given, Mapping) else dict.fromkeys(outputs, given)
    for name, output in outputs.items():
        if output.kind == "low_scores" and thresholds.get(name) is not None:
            thresholds[name] = 0.0 - as_numbers(thresholds[name], "The threshold")
    labels = {name: own.values for name, own in outputs.items() if own.kind == "predicted"}
    scores = {name: own.values for name, own in outputs.items() if name not in labels}
    if len(outputs) == 1:
        ((name, output),) = outputs.items()
        result = evaluate_arrays(
            rows.truth, scores=scores.get(name), predicted=labels.get(name), rule=output.rule,
            threshold=thresholds.get(name, given), **settings,
        )  # fmt: skip
        return finished(result, rows, output, inputs)
    rules = {name: output.rule for name, output in outputs.items() if output.rule}
    fixed = None if given is None else thresholds
    compared = compare_arrays(
        rows.truth, scores, predicted=labels, rules=rules, threshold=fixed, **settings
    )
    each = {n: finished(e, rows, outputs[n], inputs) for n, e in compared.evaluations.items()}
    differences = tuple(d for d in compared.differences if _is_known(d, each))
    metric = "precision" if any(map(is_selective, each.values())) else compared.metric
    found: dict[str, Any] = {"metric": metric, "evaluations": each, "differences": differences}
    return Comparison(**vars(compared) | found)


def settings_of(rows: JudgedRows, request: EvaluationRequest) -> dict[str, Any]:
    """The keywords that `evaluate_arrays` and `compare_arrays` share."""
    asked = ("goal", "review", "abstain", "seed", "confidence", "prevalence")
    read = ("classes", "positive", "target", "groups", "repeats", "base_rate")
    settings = vars(rows.metadata) | {name: getattr(rows, name) for name in read}
    return settings | {name: getattr(request, name) for name in asked}


def _is_known(d: Difference, evaluations: Mapping[str, Evaluation]) -> bool:
    """False where a figure was made undefined after the difference was taken."""
    values = (evaluations[name].metrics[d.metric].value for name in (d.first, d.second))
    return math.isnan(d.value) or not any(map(math.isnan, values))


def _rising(output: Output) -> Output:
    """With scores that rise with the positive class."""
    if output.kind != "low_scores":
        return output
    unlabelled = None if output.unlabelled is None else -output.unlabelled
    values = -as_numbers(output.values, "low_scores").astype(np.float64)
    return output._replace(values=values, unlabelled=unlabelled)


def finished(
    result: Performance, rows: JudgedRows, output: Output, inputs: tuple[Path, ...]
) -> Evaluation:
    """`result` with the warnings about its rows and its figures, and the scores for its report."""
    is_model, is_low = output.kind == "model", output.kind == "low_scores"
    result = checked_for_selection(result, rows, output)
    notices = [*rows.notices, *output.notices, *cautions(result, own_scores=is_model)]
    notices += result.warnings
    if is_selective(result):  # Flagged rows are bound to differ from those of training.
        notices = [notice for notice in notices if notice.code != "drift"]
    elif rows.metadata.weights is not None and is_model:
        from ginigrove.tables.columns.drift import for_weighted_rows

        notices = for_weighted_rows(notices)
    if is_low:
        message = f"Low scores point away from {quote(result.positive)}. Give them as --score."
        notices = [
            replace(n, message=message) if n.code == "inverted_scores" else n for n in notices
        ]
    if rows.reading is not None and (counts := result.confusion) is not None:
        from ginigrove.tables.checks.guards import few_positives

        assert result.positive is not None
        notices += few_positives(result.positive, int(counts.tp + counts.fn), rows.target)
    scored = None
    if output.kind != "predicted" and not is_selective(result):
        scores = -output.values if is_low else output.values
        scored = labelled_scores(result, rows.truth, scores, rows.classes, rows.metadata.weights)
        scored = scored and scored._replace(repeats=rows.repeats)
    basis = f"the {counted(result.rows, 'row')} given, taken as a test"
    can_decide = is_model and np.ndim(output.values) == 1
    return as_evaluation(
        _negated(result) if is_low else result,
        ReportData(scored, _SCORE_NAMES.get(output.kind, "score"), inputs, can_decide),
        basis=". ".join(filter(None, [basis, rows.note])),
        reading=rows.reading,
        warnings=tuple(dict.fromkeys(notices)),
        flags_low=is_low,
    )


def _negated(result: Performance) -> Performance:
    """The figures of negated scores, with every threshold back in the user's units."""
    s, review = result.stability, result.review
    # Taking from 0.0, unlike negating, never gives -0.0.
    return replace(
        result,
        threshold=None if result.threshold is None else 0.0 - result.threshold,
        stability=s and replace(s, low=0.0 - s.high, high=0.0 - s.low),
        review=review and replace(review, threshold=0.0 - review.threshold),
        deciles=tuple(replace(d, lowest_score=0.0 - d.lowest_score) for d in result.deciles),
    )
