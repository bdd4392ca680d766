"""Several models on the same rows, and the paired differences between them."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from ginigrove.evaluation.binary import BinaryPredictions
from ginigrove.evaluation.bootstrap import Resampler
from ginigrove.evaluation.evaluator import Evaluator
from ginigrove.evaluation.multiclass import ClassPredictions
from ginigrove.evaluation.results import Difference, PairedComparison, Performance
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import encode, listing
from ginigrove.runtime.distributions import t_tail
from ginigrove.runtime.errors import InputError

_ROUNDING = 1e-12


class ModelErrors(NamedTuple):
    """A model's figures, each with its error in every resample or every row's influence on it."""

    name: str
    evaluation: Performance
    errors: dict[str, Array]
    influence: dict[str, Array]


def compare_arrays(
    y_true: ArrayLike,
    scores: Mapping[str, ArrayLike],
    *,
    threshold: float | Mapping[str, float] | None = None,
    **options: Any,
) -> PairedComparison:
    """`evaluate_arrays` for each model, and the differences within every pair, in the order given.

    `threshold` is one for all or a mapping by name; a model without one gets its own for the goal.
    """
    if len(scores) < 2:
        raise InputError("A comparison needs the scores of at least two models.")
    thresholds = threshold if isinstance(threshold, Mapping) else dict.fromkeys(scores, threshold)
    if unknown := [name for name in thresholds if name not in scores]:
        raise InputError(f"No model is named {listing(unknown)}. Choose from {listing([*scores])}.")
    evaluator = Evaluator(encode(y_true), **options)
    resampler, models = evaluator.resampler(paired=True), []
    for name, values in scores.items():
        result, rows = evaluator.evaluate_scores(
            values, thresholds.get(name), f"The score {name!r}"
        )
        models.append(ModelErrors(name, result, *_errors(rows, resampler)))
    return PairedComparison(
        evaluator.goal.optimises if evaluator.goal else "f1",
        {model.name: model.evaluation for model in models},
        tuple(each for pair in combinations(models, 2) for each in _differences(*pair, resampler)),
    )


def _errors(
    predictions: BinaryPredictions | ClassPredictions, resampler: Resampler
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The `errors` and the `influence` of a `ModelErrors`."""
    if isinstance(predictions, ClassPredictions):
        observed, drawn = predictions.figures(predictions.resample(resampler), resampler)
        influence = {name: of_rows for name, (_, of_rows) in predictions.areas.items()}
        return {name: drawn[name] - observed[name] for name in observed}, influence
    resampled = predictions.resample(resampler)
    errors = predictions.cut_errors(resampled, resampler)
    del errors["flagged"]  # Neither more nor less of it is better.
    if not predictions.sweep.has_both_classes():
        return errors, {}
    errors["average_precision"] = predictions.precision_errors(resampled)
    return errors, {"roc_auc": predictions.auc_influence(slice(None))}


def _differences(
    first: ModelErrors, second: ModelErrors, resampler: Resampler
) -> Iterator[Difference]:
    groups = resampler.groups
    for metric in (*first.errors, *first.influence):
        value = first.evaluation.metrics[metric].value - second.evaluation.metrics[metric].value
        z = p_value = None
        if metric in first.errors:
            low, high = resampler.bounds(value + first.errors[metric] - second.errors[metric])
            low, high = min(low, value), max(high, value)
        else:
            influence = first.influence[metric] - second.influence[metric]
            error = math.sqrt(groups.variance((influence**2).sum(), influence[groups.shared]))
            low, high = value - resampler.z * error, value + resampler.z * error
            z, p_value = _paired_test(value, resampler.widening * error, groups.degrees)
        higher, lower = (first.name, second.name)[:: -1 if metric == "cost" else 1]
        better = higher if low > _ROUNDING else lower if high < -_ROUNDING else None
        yield Difference(first.name, second.name, metric, value, low, high, better, z, p_value)


def _paired_test(difference: float, error: float, degrees: float) -> tuple[float | None, ...]:
    """DeLong's z and its two-sided p-value. With no spread at all there is nothing to test."""
    if error <= _ROUNDING:
        return (0.0, 1.0) if abs(difference) <= _ROUNDING else (None, None)
    return difference / error, 2 * t_tail(abs(difference / error), degrees)
