"""`evaluate`: any model's scores or labels, or a saved model, against the true classes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ginigrove.evaluation.arrays import evaluate_arrays
from ginigrove.evaluation.comparison import compare_arrays
from ginigrove.evaluation.results import Performance
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import PathLike, input_paths
from ginigrove.runtime.text import counted
from ginigrove.workflow.evaluate.request import EvaluationRequest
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

if TYPE_CHECKING:
    from ginigrove.workflow.model.model import Model


def evaluate(
    data: Any,
    *,
    target: str | None = None,
    scores: Any = None,
    predicted: Any = None,
    model: "Model | PathLike | None" = None,
    classes: Sequence[Any] | None = None,
    positive: Any = None,
    goal: str | None = None,
    threshold: float | None = None,
    group: Any = None,
    seed: int = 0,
    confidence: float | None = DEFAULT_CONFIDENCE,
    prevalence: float | None = None,
    **reading: Any,
) -> Any:
    """Evaluate one of `scores`, `predicted` labels or a `model` against the true classes.

    Parameters
    ----------
    data : array of true labels, or a path or frame
        It is a table when `target` or `model` is given. Then `scores`, `predicted` and `group` name
        its columns, and otherwise they are arrays.
    target : str, optional
        The column of true classes. A model knows its own.
    scores : array, dict of arrays, str or list of str, optional
        The positive class's scores, or a column for each class, or those of several rival models.
    predicted : array or str, optional
    model : Model, path or fitted scikit-learn classifier, optional
    classes : list, optional
        The order of a matrix of scores. By default the sorted labels.
    threshold : float, optional
        A fixed cut. Otherwise one is chosen for `goal`, and the figures are corrected for that.
    positive, goal, group, seed, confidence, prevalence, **reading
        As in `train`.

    Returns
    -------
    Evaluation
        Or, for rival scores, a `Comparison` with their `evaluations` and paired `differences`.

    Examples
    --------
    >>> import ginigrove
    >>> result = ginigrove.evaluate([0, 0, 1, 1], scores=[0.1, 0.6, 0.4, 0.9], threshold=0.5)
    >>> result.metrics["roc_auc"].value, result.confusion.recall
    (0.75, 0.5)
    """
    request = from_arguments(EvaluationRequest, locals(), truth=data, options=read_options(reading))
    if reading and not request.is_table:
        request.check()
        raise InputError(f"{next(iter(reading))}= is for reading a table. Leave it out for arrays.")
    result = evaluate_request(request)
    warn_caller(warnings_of(result))
    return result


def evaluate_request(
    request: EvaluationRequest, inputs: tuple[Path, ...] = ()
) -> Evaluation | Comparison:
    """`inputs` are further files that the report must not replace."""
    request.check()
    inputs = (*inputs, *input_paths(request.truth, request.model))
    if request.is_table:  # Arrays need no Polars.
        from ginigrove.workflow.evaluate.from_table import read_columns

        request = read_columns(request)
    truth, scores, settings = request.truth, request.scores, request.settings()

    def finished(performance: Performance, scores: Any) -> Evaluation:
        if scores is None:
            return with_warnings(performance, request, ReportData(None, "", inputs))
        rows = labelled_scores(performance, truth, scores, request.classes)
        name = "score" if request.model is None else "probability"
        can_decide = request.model is not None and np.ndim(scores) == 1
        return with_warnings(performance, request, ReportData(rows, name, inputs, can_decide))

    if isinstance(scores, Mapping) and len(scores) > 1:
        compared = compare_arrays(truth, scores, **settings)
        evaluations = {name: finished(e, scores[name]) for name, e in compared.evaluations.items()}
        return Comparison(compared.metric, evaluations, compared.differences)
    if isinstance(scores, Mapping):
        scores = next(iter(scores.values()), np.empty(0))
    performance = evaluate_arrays(truth, scores=scores, predicted=request.predicted, **settings)
    return finished(performance, scores)


def with_warnings(result: Performance, request: EvaluationRequest, data: ReportData) -> Evaluation:
    """`result` as an `Evaluation`, with the warnings about its table and its figures."""
    own_scores = request.model is not None
    notices = [*request.notices, *cautions(result, own_scores=own_scores), *result.warnings]
    if request.read_as is not None and (counts := result.confusion) is not None:
        from ginigrove.tables.checks.guards import few_positives

        assert result.positive is not None
        notices += few_positives(result.positive, int(counts.tp + counts.fn), request.target)
    basis = f"the {counted(result.rows, 'row')} given, taken as a test"
    return as_evaluation(
        result, data, basis=basis, reading=request.read_as, warnings=tuple(notices)
    )
