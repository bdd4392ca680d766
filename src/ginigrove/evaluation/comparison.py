"""Several models on the same rows, and the paired differences between them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtr

from ginigrove.evaluation.binary import Decision
from ginigrove.evaluation.bootstrap import Resampler
from ginigrove.evaluation.evaluator import Evaluator
from ginigrove.evaluation.goals import (
    FLOOR_PARTNERS,
    ClassCosts,
    Cost,
    FBeta,
    Floor,
    Goal,
    Highest,
    Top,
)
from ginigrove.evaluation.intervals import variance_of
from ginigrove.evaluation.multiclass import Assignment
from ginigrove.evaluation.results import Difference, PairedComparison, Performance
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import encode, listing
from ginigrove.runtime.errors import InputError

_ROUNDING = 1e-12


class _Contender(NamedTuple):
    """A model's figures, each with its error in every resample or every row's influence on it."""

    name: str
    evaluation: Performance
    errors: dict[str, Array]
    influence: dict[str, Array]


def compare_arrays(
    y_true: ArrayLike,
    scores: Mapping[str, ArrayLike],
    *,
    classes: Iterable[Any] | None = None,
    positive: Any = None,
    goal: str | Goal | None = None,
    threshold: float | Mapping[str, float] | None = None,
    groups: ArrayLike | None = None,
    seed: int = 0,
    confidence: float | None = 0.95,
    prevalence: float | None = None,
    target: str | None = None,
    source: str = "test",
) -> PairedComparison:
    """`evaluate_arrays` for each model, and the differences within every pair, in the order given.

    `threshold` is one for all or a mapping by name; a model without one gets its own for `goal`.
    """
    if len(scores) < 2:
        raise InputError("A comparison needs the scores of at least two models.")
    thresholds = threshold if isinstance(threshold, Mapping) else dict.fromkeys(scores, threshold)
    if strangers := [name for name in thresholds if name not in scores]:
        raise InputError(
            f"No model is named {listing(strangers)}. Choose from {listing([*scores])}."
        )
    task = Evaluator.checked(
        encode(y_true),
        classes,
        positive,
        goal,
        groups,
        seed,
        confidence,
        prevalence,
        target,
        source,
    )
    resampler = task.resampler(paired=True)
    contenders = []
    for name, values in scores.items():
        evaluation, basis = task.judge_scores(values, thresholds.get(name), f"The score {name!r}")
        contenders.append(_Contender(name, evaluation, *_uncertainty(basis, resampler)))
    return PairedComparison(
        goal_metric(task.goal),
        {contender.name: contender.evaluation for contender in contenders},
        tuple(
            difference
            for first, second in combinations(contenders, 2)
            for difference in _differences(first, second, resampler)
        ),
    )


def goal_metric(goal: Goal | None) -> str:
    """The key, in an evaluation's metrics, of the figure that a goal tries to improve."""
    match goal:
        case FBeta():
            return goal.text
        case Highest():
            return goal.metric
        case Floor():
            return FLOOR_PARTNERS[goal.metric]
        case Cost() | ClassCosts():
            return "cost"
        case Top():
            return "precision"
    return "f1"


def _uncertainty(
    basis: Decision | Assignment, resampler: Resampler
) -> tuple[dict[str, Array], dict[str, Array]]:
    if isinstance(basis, Assignment):
        face, drawn = basis.figures(basis.resample(resampler), resampler)
        influence = {name: of_rows for name, (_, of_rows) in basis.ranking.items()}
        return {name: drawn[name] - face[name] for name in face}, influence
    resampled = basis.resample(resampler)
    errors = basis.cut_errors(resampled, resampler)
    del errors["flagged"]  # Neither more nor less of it is better.
    if not basis.sweep.has_both_classes():
        return errors, {}
    errors["average_precision"] = basis.precision_errors(resampled)
    return errors, {"roc_auc": basis.auc_influence()}


def _differences(
    first: _Contender, second: _Contender, resampler: Resampler
) -> Iterator[Difference]:
    for metric in (*first.errors, *first.influence):
        value = first.evaluation.metrics[metric].value - second.evaluation.metrics[metric].value
        z = p_value = None
        if metric in first.errors:
            low, high = resampler.bounds(value + first.errors[metric] - second.errors[metric])
            low, high = min(low, value), max(high, value)
        else:
            influence = first.influence[metric] - second.influence[metric]
            error = math.sqrt(variance_of(influence, resampler.groups))
            low, high = value - resampler.z * error, value + resampler.z * error
            z, p_value = _paired_test(value, resampler.widening * error, resampler.groups)
        higher, lower = (first.name, second.name)[:: -1 if metric == "cost" else 1]
        better = higher if low > _ROUNDING else lower if high < -_ROUNDING else None
        yield Difference(first.name, second.name, metric, value, low, high, better, z, p_value)


def _paired_test(
    difference: float, error: float, groups: Array | None
) -> tuple[float | None, float | None]:
    """DeLong's z and its two-sided p-value. With no spread at all there is nothing to test."""
    if error <= _ROUNDING:
        return (0.0, 1.0) if abs(difference) <= _ROUNDING else (None, None)
    z = difference / error
    tail = ndtr(-abs(z)) if groups is None else stdtr(int(np.max(groups)), -abs(z))
    return z, float(2 * tail)
