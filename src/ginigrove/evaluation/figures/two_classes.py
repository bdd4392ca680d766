"""One class against the rest: choose or follow a rule, and gather every figure of its decision."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ginigrove.evaluation.budgets import budget_notices, budget_periods
from ginigrove.evaluation.costs import row_costs
from ginigrove.evaluation.figures import bands, diagnostic, gains
from ginigrove.evaluation.figures.binary import BinaryPredictions, undefined_areas
from ginigrove.evaluation.figures.rows import EvaluationRows
from ginigrove.evaluation.figures.subgroups import subgroups
from ginigrove.evaluation.figures.totals import Mistakes
from ginigrove.evaluation.goals import DEFAULT_GOAL, Goal, check_two_class_goal, parse_goal
from ginigrove.evaluation.results import Decile, Metrics, Performance, stored_label
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.evaluation.thresholds import ChosenCut, Objective, choose_cut
from ginigrove.metrics.confusion import ConfusionMatrix, count_flags
from ginigrove.metrics.inputs import Array, check_probabilities
from ginigrove.metrics.labels import conventional_pair
from ginigrove.metrics.sweep import Sweep, sweep_bins, sweep_scores
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice


class TwoClassDecision(NamedTuple):
    """The decisions behind the figures. Where a threshold decides, `decision` is `ranking`."""

    flagged: Array
    decision: BinaryPredictions
    ranking: BinaryPredictions | None
    mistakes: Mistakes | None


def evaluate_two_classes(
    rows: EvaluationRows,
    positive: Any,
    scores: Array | None,
    threshold: float | None = None,
    fixed: DecisionRule | None = None,
    decided: Array | None = None,
    name: str = "scores",
) -> tuple[Performance, TwoClassDecision]:
    """Evaluate one class against the rest.

    `scores` are cut by a `threshold`, a `fixed` rule or the goal. Predicted labels come as
    `decided`.
    """
    goal = rows.settings.goal or (fixed.parsed_goal if fixed and fixed.goal else None)
    check_two_class_goal(goal)
    if goal and not goal.has_threshold:
        rows.require_rows(f"The goal {goal}")
    is_positive = rows.truth.rows_of(positive)
    sample, prevalence = rows.sample, rows.settings.prevalence
    base_rate = None if prevalence is None else sample.mean(is_positive)
    if base_rate in (0, 1):
        raise InputError("Restating for a prevalence needs rows of both classes.")

    base_rate = base_rate and (rows.base_rate or base_rate)
    priced = rows.prices or goal
    costs = priced.costs if priced else None

    def swept(values: Array) -> Sweep:
        if sample.weights is None:
            return sweep_bins(is_positive, values, sample.repeats)
        return sweep_scores(is_positive, values, sample.weights)

    def cut(values: Array, sweep: Sweep, at: float) -> BinaryPredictions:
        place = sweep.cut_at(at)
        counts = sweep.counts_at(place)
        return BinaryPredictions(
            is_positive, values, sweep, place, counts, goal, costs, prevalence, sample
        )

    rule = fixed or DecisionRule(
        goal.text if goal else None, base_rate=base_rate, prevalence=prevalence
    )
    ranking, found, notices = None, None, tuple[Notice, ...]()
    if scores is not None:
        sweep = swept(scores)
        is_open = threshold is None and fixed is None
        if is_open and rule.parsed_goal.has_threshold:
            goal = goal or parse_goal(DEFAULT_GOAL)
            found = _choose(rows, goal, sweep, is_positive, scores)
            threshold, notices = sweep.threshold_at(found.cut), found.warnings
        rule = rule if threshold is None else replace(rule, threshold=threshold)
        ranking = cut(scores, sweep, np.inf if rule.threshold is None else rule.threshold)
    periods = None if rule.budget is None else budget_periods(rule.parsed_goal, rows.periods)
    if decided is None:
        assert scores is not None
        flagged, of_budget = _follow(rule, scores, rows, periods, name)
        notices += of_budget
    else:
        flagged = decided
    is_cut = ranking is not None and rule.threshold is not None
    decision = ranking if ranking and is_cut else cut(flagged * 1.0, swept(flagged * 1.0), 0.5)

    resampler = rows.resampler()
    resampled, stability = decision.resample(resampler), None
    if found and decision.sweep.has_both_classes():
        decision, stability = decision.corrected(resampled, found.objective)
    metrics = decision.cut_estimates(resampled, resampler)
    deciles: tuple[Decile, ...] = ()
    if ranking is None:
        metrics |= undefined_areas()
    else:
        resampled = resampled if is_cut else ranking.resample(resampler)
        metrics |= ranking.area_estimates(resampled, resampler)
        metrics["ks"] = gains.ks(ranking, resampled, resampler)
        deciles = gains.deciles(ranking, resampled, resampler)
    metrics |= diagnostic.decision_estimates(decision, metrics["balanced_accuracy"], resampler.z)
    probability = scores if scores is not None and diagnostic.are_probabilities(scores) else None
    if ranking and probability is not None:
        metrics |= diagnostic.probability_estimates(ranking, resampler, rows.calibrated_here)

    restated = sample.restated(is_positive, prevalence)
    mistakes = total_cost = None
    if costs:
        fp, fn = row_costs(costs, rows.cost_columns)
        mistakes = Mistakes(is_positive, np.where(is_positive, fn, fp), restated, prevalence)
        if costs.columns:
            metrics["cost"] = mistakes.mean_cost(flagged, resampler.z)
        size = rows.truth.counts().sum() if rows.weights is None else rows.weights.sum()
        total_cost = mistakes.totals(metrics["cost"], float(size), resampler.z)
    review, of_review = bands.review(rows, rule, ranking, flagged, restated, resampler.z)
    kept, of_abstention = bands.abstention(
        rows, rule, scores, flagged, flagged == is_positive, restated, resampler.z, name
    )
    if rows.by and probability is not None:
        probability = rule.restate(probability)
    counted = _counted(rows, positive, is_positive, flagged)
    notices = notices or rows.never_predicted(counted["labels"], np.array(counted["matrix"]))
    few_errors = _few_errors(counted["confusion"], prevalence)
    performance = Performance(
        **rows.description(),
        **counted,
        goal=goal.text if goal else None,
        threshold=rule.threshold,
        metrics=Metrics(metrics),
        corrected=stability is not None,
        stability=stability,
        floor=found.floor if found else None,
        prevalence=None if prevalence is None else float(prevalence),
        warnings=notices + few_errors + of_review + of_abstention,
        total_cost=total_cost,
        deciles=deciles,
        review=review,
        abstention=kept,
        by=subgroups(
            rows.by, restated, is_positive, flagged, probability, resampler.widening, scores
        ),
        base_rate=None if prevalence is None else rule.base_rate or base_rate,
        time=rows.periods.column if rows.periods and rule.parsed_goal.period else None,
        periods=None if periods is None else len(np.unique(periods)),
    )
    return performance, TwoClassDecision(flagged, decision, ranking, mistakes)


def _choose(
    rows: EvaluationRows, goal: Goal, sweep: Sweep, is_positive: Array, scores: Array
) -> ChosenCut:
    objective = Objective(goal, rows.settings.confidence, rows.settings.prevalence)
    sample = rows.sample
    if sample.weights is not None and not objective.needs_evidence:
        # Whole weights as given tie exactly where repeated rows do; scaled ones only nearly.
        sweep = sweep_scores(is_positive, scores, rows.weights)
    return choose_cut(sweep, objective, is_positive, scores, sample.groups, sample.weights)


def _follow(
    rule: DecisionRule, scores: Array, rows: EvaluationRows, periods: Array | None, name: str
) -> tuple[Array, tuple[Notice, ...]]:
    """Return the rows that a rule flags, and any warnings about its budget."""
    if rule.threshold is None and rule.parsed_goal.costs:
        check_probabilities(scores, f"The goal {rule.goal} weighs costs by chance, but {name}")
    flagged = rule.apply(scores, rows.cost_columns, periods).predicted
    if rule.budget is None:
        return flagged, ()
    merit = rule.merit(scores, rows.cost_columns)
    return flagged, tuple(budget_notices(rule.parsed_goal, merit, flagged, periods))


def _counted(
    rows: EvaluationRows, positive: Any, is_positive: Array, flagged: Array
) -> dict[str, Any]:
    """The fields of a `Performance` that hold the confusion matrix."""
    all_labels = rows.truth.labels
    pair = all_labels if len(all_labels) == 2 else conventional_pair(all_labels)
    labels = tuple(map(stored_label, pair or (f"not {positive}", positive)))

    def tabulated(weights: Array | None, kind: type) -> tuple[Any, ConfusionMatrix]:
        tp, fp, fn, tn = map(kind, count_flags(is_positive, flagged, weights))
        positive_last = labels[1] == stored_label(positive)
        matrix = ((tn, fp), (fn, tp)) if positive_last else ((tp, fn), (fp, tn))
        return matrix, ConfusionMatrix(tp=tp, fp=fp, fn=fn, tn=tn)

    matrix, confusion = tabulated(rows.truth.repeats, int)
    weights = rows.weights
    return {
        "positive": stored_label(positive),
        "labels": labels,
        "matrix": matrix,
        "confusion": confusion,
        "weighted": None if weights is None else rows.weighted_counts(*tabulated(weights, float)),
    }


def _few_errors(rows: ConfusionMatrix, prevalence: float | None) -> tuple[Notice, ...]:
    """Warn where restating makes a figure rest on a handful of mistakes in one class."""
    if prevalence is None:
        return ()
    tp, fp, fn, tn = rows.tp, rows.fp, rows.fn, rows.tn
    odds = (tp + fn) / (fp + tn) * (1 - prevalence) / prevalence
    kind, name, right, wrong = (
        ("negative", "precision", tp, fp) if odds > 1 else ("positive", "NPV", tn, fn)
    )
    weight = max(odds, 1 / odds)
    # By the rule of three, rows like these could as well have shown three more mistakes.
    if weight < 2 or not right or right + weight * wrong > 0.8 * (right + weight * (wrong + 3)):
        return ()
    message = (
        f"At a prevalence of {prevalence:g}, a {kind} row counts {weight:,.0f} times as much as "
        f"another, and {name} rests on only {wrong:.0f} of them being mistaken. So few cannot show "
        f"that rate of error. Go by the intervals, and add {kind} rows."
    )
    return (Notice(Code.FEW_ERRORS, message, count=int(wrong)),)
