"""The one route from scored rows to figures and warnings, which every command takes."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ginigrove.evaluation.arrays import evaluate_arrays
from ginigrove.evaluation.comparison import compare_arrays
from ginigrove.evaluation.results import Difference, Performance
from ginigrove.evaluation.settings import DecisionSettings
from ginigrove.metrics.inputs import as_numbers
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted
from ginigrove.workflow.results.cautions import cautions
from ginigrove.workflow.results.evaluation import (
    Comparison,
    Evaluation,
    ReportData,
    as_evaluation,
    labelled_scores,
)
from ginigrove.workflow.results.scored import ScoredRows
from ginigrove.workflow.results.selection import (
    has_precision_alone,
    selection_of,
    with_precision_alone,
)

_SCORE_NAMES = {"model": "probability", "predicted": ""}


def evaluate_rows(
    rows: ScoredRows, settings: DecisionSettings, threshold: Any = None
) -> Evaluation:
    """Return the figures of one model, with every warning.

    The rows' own rule decides if they have one, or else `threshold`, or else the goal.
    """
    rows, threshold = _rising(rows, threshold)
    output = {"predicted" if rows.kind == "predicted" else "scores": rows.scores}
    result = evaluate_arrays(
        rows.truth, settings, threshold=threshold, rule=rows.rule, **output, **_facts(rows)
    )
    return checked(result, rows)


def compare_rows(
    rivals: Mapping[str, ScoredRows], settings: DecisionSettings, threshold: Any = None
) -> Comparison:
    """Evaluate several models on the same rows, and pair them. `threshold` may be one by name."""
    given = threshold if isinstance(threshold, Mapping) else dict.fromkeys(rivals, threshold)
    rising = {name: _rising(rows, given.get(name)) for name, rows in rivals.items()}
    rivals = {name: rows for name, (rows, _) in rising.items()}
    thresholds = {name: rising[name][1] if name in rising else at for name, at in given.items()}
    labels = {name: rows.scores for name, rows in rivals.items() if rows.kind == "predicted"}
    first = next(iter(rivals.values()))
    paired = compare_arrays(
        first.truth,
        settings,
        {name: rows.scores for name, rows in rivals.items() if name not in labels},
        predicted=labels,
        threshold=None if threshold is None else thresholds,
        rules={name: rows.rule for name, rows in rivals.items() if rows.rule},
        **_facts(first),
    )
    each = {name: checked(result, rivals[name]) for name, result in paired.evaluations.items()}
    return Comparison(
        "precision" if any(map(has_precision_alone, each.values())) else paired.metric,
        each,
        tuple(d for d in paired.differences if _is_known(d, each)),
        mcnemar=paired.mcnemar,
        priced_by=paired.priced_by,
    )


def checked(result: Performance, rows: ScoredRows) -> Evaluation:
    """Return the evaluation with its warnings added, and with the scores that a report needs."""
    notices, is_low = list(rows.notices), rows.kind == "low_scores"
    # A model keeps this warning, but not the unlabelled rows that gave rise to it.
    is_told = any(notice.code == Code.SELECTIVE_LABELS for notice in notices)
    selection = None if is_told else selection_of(rows, result)
    if selection and selection.is_total:
        result = with_precision_alone(result)
        # Flagged rows are bound to differ from those of training.
        notices = [notice for notice in notices if notice.code != Code.DRIFT]
    notices += [*cautions(result, rows), *result.warnings]
    if selection:
        notices.append(Notice(Code.SELECTIVE_LABELS, selection.message, result.target))
    scored = None
    if rows.kind != "predicted" and not has_precision_alone(result):
        scores, columns = -rows.scores if is_low else rows.scores, rows.columns or rows.classes
        scored = labelled_scores(result, rows.truth, scores, columns, rows.metadata.weights)
        scored = scored and scored._replace(repeats=rows.repeats)
    basis = f"the {counted(result.rows, 'row')} given, taken as a test"
    can_decide = rows.kind == "model" and np.ndim(rows.scores) == 1
    return as_evaluation(
        _negated(result) if is_low else result,
        ReportData(scored, _SCORE_NAMES.get(rows.kind, "score"), rows.inputs, can_decide),
        basis=". ".join(filter(None, [basis, rows.note])),
        reading=rows.reading,
        warnings=tuple(dict.fromkeys(notices)),
        flags_low=is_low,
        proxies=rows.proxies,
    )


def _facts(rows: ScoredRows) -> dict[str, Any]:
    """Return what `evaluate_arrays` and `compare_arrays` need to know besides the scores."""
    names = ("positive", "target", "groups", "repeats", "source", "base_rate", "calibrated_here")
    facts = {name: getattr(rows, name) for name in names}
    return facts | vars(rows.metadata) | {"classes": rows.columns}


def _is_known(d: Difference, evaluations: Mapping[str, Evaluation]) -> bool:
    """Whether to keep a difference. It is dropped if either model's figure has become undefined."""
    values = (evaluations[name].metrics[d.metric].value for name in (d.first, d.second))
    return math.isnan(d.value) or not any(map(math.isnan, values))


def _rising(rows: ScoredRows, threshold: Any) -> tuple[ScoredRows, Any]:
    """Return the rows and the threshold, with scores that rise with the positive class."""
    if isinstance(threshold, np.float32 | np.float16):
        threshold = float(str(threshold))  # A float32 0.1 is 0.1, as it is in a table.
    if isinstance(threshold, Real) and rows.kind != "predicted":
        scores, others = (_tied_at(threshold, own) for own in (rows.scores, rows.unlabelled))
        rows = replace(rows, scores=scores, unlabelled=others)
    if rows.kind != "low_scores":
        return rows, threshold
    scores = -as_numbers(rows.scores, "low_scores").astype(np.float64)
    rows = replace(
        rows, scores=scores, unlabelled=None if rows.unlabelled is None else -rows.unlabelled
    )
    return rows, None if threshold is None else 0.0 - as_numbers(threshold, "The threshold")


def _tied_at(threshold: Any, values: Any) -> Any:
    """Return the scores, with any that equals the threshold in its own precision set to it exactly.

    Widened to float64, a float32 0.7 would fall short of the threshold 0.7.
    """
    # Values that make no array are refused later, with their name.
    with suppress(ValueError), np.errstate(over="ignore"):
        scores = np.asarray(values)
        if scores.dtype in (np.float16, np.float32):
            is_tied = np.isfinite(scores) & (scores == scores.dtype.type(threshold))
            return np.where(is_tied, float(threshold), scores.astype(np.float64))
    return values


def _negated(result: Performance) -> Performance:
    """Put every threshold in the figures of negated scores back in the user's units."""
    s, review = result.stability, result.review
    # Taking from 0.0, unlike negating, never gives -0.0.
    return replace(
        result,
        threshold=None if result.threshold is None else 0.0 - result.threshold,
        stability=s and replace(s, low=0.0 - s.high, high=0.0 - s.low),
        review=review and replace(review, threshold=0.0 - review.threshold),
        deciles=tuple(replace(d, lowest_score=0.0 - d.lowest_score) for d in result.deciles),
    )
