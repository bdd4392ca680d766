"""Judging any model's scores or labels, or a saved model, against the truth."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ginigrove.evaluation.arrays import evaluate_arrays
from ginigrove.evaluation.comparison import compare_arrays
from ginigrove.evaluation.results import Performance
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import PathLike, input_paths
from ginigrove.tables.options import ReadOptions
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.options import (
    DEFAULT_CONFIDENCE,
    check_decision,
    check_name,
    read_options,
)
from ginigrove.workflow.results.cautions import cautions
from ginigrove.workflow.results.evaluation import Comparison, Evaluation, described
from ginigrove.workflow.results.notices import warn_caller
from ginigrove.workflow.results.report_data import ReportData, labelled_scores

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
    """Judge one of `scores`, `predicted` labels or a `model`, and return an `Evaluation`.

    `data` is the true labels, and then `scores`, `predicted` and `group` are arrays. With `target`
    or `model` it is a frame or a path, and they name its columns. Several scores, as a dict of
    arrays or a list of names, give a `Comparison` with their paired differences.
    """
    asked = EvaluationRequest(
        data, scores, predicted, classes, positive, goal, threshold, group, target
    )
    result = answer(asked, model, seed, confidence, prevalence, reading)
    warn_caller(warnings_of(result))
    return result


def answer(
    asked: EvaluationRequest,
    model: "Model | PathLike | None",
    seed: int,
    confidence: float | None,
    prevalence: float | None,
    reading: dict[str, Any],
    inputs: tuple[Path, ...] = (),
) -> Evaluation | Comparison:
    """`asked` is as the user put it: where it names a table and columns, they are read first."""
    check_question(asked, model, confidence, prevalence)
    options, inputs = read_options(reading), (*inputs, *input_paths(asked.truth, model))
    if model is None and asked.target is None:
        _check_arrays(asked, reading)
    else:
        asked = read_question(asked, model, options)
    shared: dict[str, Any] = {
        "classes": asked.classes,
        "positive": asked.positive,
        "goal": asked.goal,
        "threshold": asked.threshold,
        "groups": asked.group,
        "seed": seed,
        "confidence": confidence,
        "prevalence": prevalence,
        "target": asked.target,
    }

    def finished(evaluation: Performance, scores: Any) -> Evaluation:
        backing = ReportData(None, "", inputs)
        if scores is not None:
            rows = labelled_scores(evaluation, asked.truth, scores, asked.classes)
            name, can_decide = "score", False
            if model is not None:
                name, can_decide = "probability", np.ndim(scores) == 1
            backing = ReportData(rows, name, inputs, can_decide)
        return describe_evaluation(evaluation, asked, backing, own_scores=model is not None)

    scores = asked.scores
    if isinstance(scores, Mapping) and len(scores) > 1:
        compared = compare_arrays(asked.truth, scores, **shared)
        evaluations = {name: finished(e, scores[name]) for name, e in compared.evaluations.items()}
        return Comparison(compared.metric, evaluations, compared.differences)
    if isinstance(scores, Mapping):
        scores = next(iter(scores.values()), np.empty(0))
    evaluation = evaluate_arrays(asked.truth, scores=scores, predicted=asked.predicted, **shared)
    return finished(evaluation, scores)


def check_question(
    asked: EvaluationRequest, model: object, confidence: float | None, prevalence: float | None
) -> None:
    if sum(given is not None for given in (asked.scores, asked.predicted, model)) != 1:
        raise InputError(
            "Give exactly one of --score (scores= in Python), --predicted and --model."
        )
    check_decision(asked.goal, asked.threshold, confidence, prevalence)
    is_table = model is not None or asked.target is not None
    for flag, name in {"--target": asked.target, "--group": asked.group}.items():
        if is_table and name is not None:
            check_name(name, flag)


def read_question(
    asked: EvaluationRequest, model: "Model | PathLike | None", options: ReadOptions
) -> EvaluationRequest:
    # Arrays need no Polars, and scores need no forest.
    if model is not None:
        from ginigrove.workflow.evaluate.from_model import ask_model

        return ask_model(asked, model, options)
    from ginigrove.workflow.evaluate.from_table import ask_table

    return ask_table(asked, options)


def warnings_of(result: Evaluation | Comparison) -> list[Notice]:
    """Each warning once. One that not all models share says whose it is."""
    if isinstance(result, Evaluation):
        return list(result.warnings)
    common = set.intersection(*(set(e.warnings) for e in result.evaluations.values()))
    notices = (
        notice if notice in common else replace(notice, message=f"{name!r}: {notice.message}")
        for name, evaluation in result.evaluations.items()
        for notice in evaluation.warnings
    )
    return list(dict.fromkeys(notices))


def _check_arrays(asked: EvaluationRequest, reading: dict[str, Any]) -> None:
    is_table = (
        isinstance(asked.truth, str | os.PathLike) or len(getattr(asked.truth, "columns", ())) > 1
    )
    if is_table or any(isinstance(given, str) for given in (asked.scores, asked.predicted)):
        raise InputError("Name the column of true classes with --target (target= in Python).")
    if reading:
        raise InputError(f"{next(iter(reading))}= is for reading a table. Leave it out for arrays.")


def describe_evaluation(
    evaluation: Performance, asked: EvaluationRequest, backing: ReportData, own_scores: bool
) -> Evaluation:
    notices = [*asked.notices, *cautions(evaluation, own_scores=own_scores), *evaluation.warnings]
    if asked.reading is not None and (counts := evaluation.confusion) is not None:
        from ginigrove.tables.checks.guards import few_positives

        assert evaluation.positive is not None
        notices += few_positives(evaluation.positive, int(counts.tp + counts.fn), asked.target)
    basis = f"the {evaluation.rows:,} row{'s' * (evaluation.rows > 1)} given, taken as a test"
    return described(
        evaluation, basis=basis, reading=asked.reading, warnings=tuple(notices), _backing=backing
    )
