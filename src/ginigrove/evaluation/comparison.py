"""Several models on the same rows, and the paired differences between them."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.evaluation.evaluator import Evaluator
from ginigrove.evaluation.figures.bootstrap import Resampler
from ginigrove.evaluation.figures.multiclass import ClassPredictions
from ginigrove.evaluation.figures.two_classes import TwoClassDecision
from ginigrove.evaluation.results import Difference, McNemar, PairedComparison, Performance
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.evaluation.settings import DecisionSettings
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import EncodedLabels, encode, encode_pair, listing, sorted_labels
from ginigrove.runtime.distributions import incomplete_beta, t_tail
from ginigrove.runtime.errors import InputError

_ROUNDING = 1e-12


class ModelErrors(NamedTuple):
    """A model's figures, each with its error in every resample or every row's influence on it."""

    name: str
    evaluation: Performance
    errors: dict[str, Array]
    influence: dict[str, Array]
    right: Array
    """Whether the model decides each row rightly."""


def compare_arrays(
    y_true: ArrayLike | EncodedLabels,
    settings: DecisionSettings,
    scores: Mapping[str, ArrayLike] | None = None,
    *,
    predicted: Mapping[str, ArrayLike] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    rules: Mapping[str, DecisionRule] | None = None,
    **options: Any,
) -> PairedComparison:
    """Evaluate each model, and take the differences within every pair, in the order given.

    A model gives `scores` or `predicted` labels. `threshold` is one for all or a mapping by name.
    Scores with neither a threshold nor one of the `rules` get their own for the goal. All costs are
    at the same prices: those of the goal, or else of the first rule that has any.
    """
    scores, predicted, rules = scores or {}, predicted or {}, rules or {}
    if len(scores) + len(predicted) < 2:
        raise InputError("A comparison needs the scores or labels of at least two models.")
    if twice := [name for name in scores if name in predicted]:
        raise InputError(f"{listing(twice)} has both scores and predicted labels. Give one.")
    if threshold is not None and not scores:
        raise InputError("Predicted labels have no threshold to set. Give scores instead.")
    thresholds = threshold if isinstance(threshold, Mapping) else dict.fromkeys(scores, threshold)
    if unknown := [name for name in (*thresholds, *rules) if name not in scores]:
        raise InputError(f"No model is named {listing(unknown)}. Choose from {listing([*scores])}.")
    labels = {name: encode_pair(y_true, each, warn=False)[1] for name, each in predicted.items()}
    truth = encode(y_true)
    seen = [label for each in (truth, *labels.values()) for label in each.labels]
    goals = [settings.goal, *(rules[name].parsed_goal for name in scores if name in rules)]
    prices = next((g.costs or g for g in goals if g is not None and g.optimises == "cost"), None)
    truth = truth.recode(sorted_labels(seen, "The labels"))
    evaluator = Evaluator(truth, settings, prices=prices, **options)
    resampler, models = evaluator.resampler(paired=True), []
    for name in (*scores, *labels):
        if name in labels:
            result, rows = evaluator.evaluate_labels(labels[name])
        else:
            result, rows = evaluator.evaluate_scores(
                scores[name], thresholds.get(name), f"The score {name!r}", rule=rules.get(name)
            )
        models.append(ModelErrors(name, result, *_errors(rows, resampler)))
    pairs = list(combinations(models, 2))
    differences = tuple(each for pair in pairs for each in _differences(*pair, resampler))
    metric = models[0].evaluation.parsed_goal.optimises
    return PairedComparison(
        metric if all(metric in model.errors for model in models) else "f1",
        {model.name: model.evaluation for model in models},
        differences,
        mcnemar=tuple(_mcnemar(*pair, resampler) for pair in pairs),
        priced_by=prices.text if prices else None,
    )


def _errors(
    predictions: TwoClassDecision | ClassPredictions, resampler: Resampler
) -> tuple[dict[str, Array], dict[str, Array], Array]:
    """Return the `errors`, `influence` and `right` of one model's `ModelErrors`."""
    if isinstance(predictions, ClassPredictions):
        observed, drawn = predictions.figures(predictions.resample(resampler), resampler)
        influence = {name: of_rows for name, (_, of_rows) in predictions.areas.items()}
        right = predictions.predicted == predictions.truth.codes
        return {name: drawn[name] - observed[name] for name in observed}, influence, right
    flagged, decision, ranking, mistakes = predictions
    resampled, right = decision.resample(resampler), flagged == decision.is_positive
    errors = decision.cut_errors(resampled, resampler)
    del errors["flagged"]  # Neither more nor less of it is better.
    if mistakes and "cost" not in errors:
        errors["cost"] = mistakes.errors(flagged, resampler)
    if ranking is None or not ranking.sweep.has_both_classes():
        return errors, {}, right
    if ranking.sweep is not decision.sweep:
        resampled = ranking.resample(resampler)
    errors["average_precision"] = ranking.precision_errors(resampled)
    return errors, {"roc_auc": ranking.auc_influence(slice(None))}, right


def _mcnemar(first: ModelErrors, second: ModelErrors, resampler: Resampler) -> McNemar:
    sample, lead = resampler.sample, first.right * 1.0 - second.right
    losses, _, wins = map(int, np.bincount((lead + 1).astype(np.intp), sample.repeats, 3))
    if sample.is_simple and resampler.widening == 1:
        tail = 1.0
        if wins != losses:
            tail = float(incomplete_beta(max(wins, losses), min(wins, losses) + 1, 0.5))
        return McNemar(first.name, second.name, wins, losses, min(2 * tail, 1.0), "exact")
    lead = sample.weighed(lead)
    total = lead.sum() if sample.repeats is None else wins - losses
    error = resampler.widening * math.sqrt(sample.variance(lead))
    p_value = 2 * t_tail(abs(total) / error, sample.groups.degrees) if error else 1.0
    return McNemar(first.name, second.name, wins, losses, p_value, "score")


def _differences(
    first: ModelErrors, second: ModelErrors, resampler: Resampler
) -> Iterator[Difference]:
    groups = resampler.sample.groups
    for metric in (*first.errors, *first.influence):
        if metric not in second.errors and metric not in second.influence:
            continue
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
        higher, lower = (second.name, first.name) if metric == "cost" else (first.name, second.name)
        better = higher if low > _ROUNDING else lower if high < -_ROUNDING else None
        yield Difference(first.name, second.name, metric, value, low, high, better, z, p_value)


def _paired_test(difference: float, error: float, degrees: float) -> tuple[float | None, ...]:
    """DeLong's z and its two-sided p-value. With no spread at all there is nothing to test."""
    if error <= _ROUNDING:
        return (0.0, 1.0) if abs(difference) <= _ROUNDING else (None, None)
    return difference / error, 2 * t_tail(abs(difference / error), degrees)
