"""The steps from checked rows and options to a `Performance`."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.evaluation import multiclass
from ginigrove.evaluation.binary import BinaryPredictions, undefined_areas
from ginigrove.evaluation.bootstrap import Resampler
from ginigrove.evaluation.costs import cost_matrix, decide_classes
from ginigrove.evaluation.goals import DEFAULT_GOAL, Goal, parse_goal
from ginigrove.evaluation.groups import Groups
from ginigrove.evaluation.intervals import SHARED_ROWS_WIDENING
from ginigrove.evaluation.multiclass import ClassPredictions
from ginigrove.evaluation.results import SOURCES, Performance, stored_label
from ginigrove.evaluation.thresholds import ChosenCut, Objective, check_two_class_goal, choose_cut
from ginigrove.metrics import inputs
from ginigrove.metrics.confusion import ConfusionMatrix
from ginigrove.metrics.formulas import Counts
from ginigrove.metrics.inputs import Array, as_numbers, as_scores, check_probabilities
from ginigrove.metrics.labels import (
    EncodedLabels,
    choose_positive,
    conventional_pair,
    label_list,
    listing,
    sorted_labels,
)
from ginigrove.metrics.sweep import sweep_bins
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import quote_some


class Evaluator:
    """The true labels and the checked options: all that models evaluated side by side share.

    `classes` orders the columns of scores, and may name classes that have no rows. `confidence` is
    that of a floor, None for face value; intervals are always 95%. `source` says how the rows were
    held out. With `repeats`, and then no `groups`, each item stands for that many rows, and its
    score is the lowest of a bin that reaches up to the next one.
    """

    def __init__(
        self,
        truth: EncodedLabels,
        *,
        classes: Iterable[Any] | None = None,
        positive: Any = None,
        goal: str | Goal | None = None,
        groups: ArrayLike | None = None,
        repeats: Array | None = None,
        seed: int = 0,
        confidence: float | None = 0.95,
        prevalence: float | None = None,
        target: str | None = None,
        source: str = "test",
    ) -> None:
        inputs.check_choice(source, "source", SOURCES)
        inputs.check_confidence(confidence)
        inputs.check_prevalence(prevalence)
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
        self.score_columns = truth.labels if classes is None else label_list(classes, "classes")
        labels = sorted_labels([*self.score_columns, *truth.labels], "The classes and true labels")
        self.truth = truth.recode(labels)._replace(repeats=repeats)
        self.goal = None if goal is None else parse_goal(goal)
        self.groups = Groups(groups)
        self.named_positive, self.seed, self.target, self.source = positive, seed, target, source
        self.confidence, self.prevalence = confidence, prevalence
        if groups is not None:
            inputs.check_length(self.groups.codes, len(truth.codes), "the groups")
        if self.groups.count == 1:
            raise InputError("All rows are in one group. Intervals need at least two groups.")

    def resampler(self, *, paired: bool = False) -> Resampler:
        widening = 1.0 if self.source == "test" else SHARED_ROWS_WIDENING
        rows, repeats = int(self.truth.counts().sum()), self.truth.repeats
        return Resampler(rows, self.groups, self.seed, widening, paired=paired, repeats=repeats)

    def evaluate_labels(self, predicted: EncodedLabels) -> Performance:
        positive = choose_positive(self.truth.labels, self.truth.counts(), self.named_positive)
        if positive is None:
            codes = predicted.recode(self.truth.labels).codes
            costs = cost_matrix(self.goal, self.truth.labels)
            return self._evaluate_classes(ClassPredictions(self.truth, codes, None, costs))
        flags = predicted.rows_of(positive).astype(np.float64)
        evaluation = self._evaluate_cut(positive, flags, 0.5)[0]
        return replace(evaluation, threshold=None, metrics=evaluation.metrics | undefined_areas())

    def evaluate_scores(
        self, values: ArrayLike, threshold: float | None, name: str = "scores"
    ) -> tuple[Performance, BinaryPredictions | ClassPredictions]:
        """The figures, and the predictions behind them. `name` is for error messages."""
        labels, scores = self.truth.labels, as_scores(values, len(self.truth.codes), name)
        # A column for each class says which way the scores point; a lone column does not.
        by_class = scores.ndim == 2
        positive = choose_positive(labels, self.truth.counts(), self.named_positive, guess=by_class)
        if by_class:
            scores = self._in_label_order(scores, name)
        if positive is not None:
            if by_class:
                scores = np.ascontiguousarray(scores[:, labels.index(positive)])
            return self._evaluate_cut(positive, scores, threshold)
        if not by_class or threshold is not None:
            raise InputError(
                f"There are {len(labels):,} classes, and a {'threshold' if by_class else 'score'} "
                f"is for one against the rest. Name it with --positive: {listing(labels)}."
            )
        costs = cost_matrix(self.goal, labels)
        if costs is not None:
            check_probabilities(scores, name)
        predictions = ClassPredictions(self.truth, decide_classes(scores, costs), scores, costs)
        return self._evaluate_classes(predictions), predictions

    def _in_label_order(self, scores: Array, name: str) -> Array:
        labels, columns = self.truth.labels, self.score_columns
        if scores.shape[1] != len(columns) or len(columns) < 2:
            raise InputError(
                f"{name} has {scores.shape[1]} columns for the classes {listing(columns)}. "
                "Give one column a class, and name their order with classes=."
            )
        if columns == labels:
            return scores
        # A class that the model never saw ranks last in every row.
        ordered = np.full((len(scores), len(labels)), min(scores.min(), 0.0))
        ordered[:, [labels.index(label) for label in columns]] = scores
        return ordered

    def _evaluate_cut(
        self, positive: Any, scores: Array, threshold: float | None
    ) -> tuple[Performance, BinaryPredictions]:
        check_two_class_goal(self.goal)
        is_positive = self.truth.rows_of(positive)
        sweep = sweep_bins(is_positive, scores, self.truth.repeats)
        if self.prevalence is not None and not sweep.has_both_classes():
            raise InputError("Restating for a prevalence needs rows of both classes.")
        goal, corrected = self.goal, threshold is None and sweep.has_both_classes()
        objective = Objective(goal or parse_goal(DEFAULT_GOAL), self.confidence, self.prevalence)
        if threshold is None:
            goal = objective.goal
            found = choose_cut(sweep, objective, is_positive, scores, self.groups)
            threshold = sweep.threshold_at(found.cut)
        else:
            threshold = _as_threshold(threshold)
            found = ChosenCut(sweep.cut_at(threshold), objective)
        counts = sweep.counts_at(found.cut)
        predictions = BinaryPredictions(
            is_positive, scores, sweep, found.cut, counts, goal, self.prevalence
        )
        resampler = self.resampler()
        resampled, stability = predictions.resample(resampler), None
        if corrected:
            predictions, stability = predictions.corrected(resampled, found.objective)
        tp, fp, fn, tn = map(int, counts)
        labels = self._two_labels(positive)
        positive_last = labels[1] == stored_label(positive)
        matrix = ((tn, fp), (fn, tp)) if positive_last else ((tp, fn), (fp, tn))
        notices = found.warnings or self._never_predicted(labels, np.array(matrix))
        evaluation = Performance(
            **self._description(),
            positive=stored_label(positive),
            goal=goal.text if goal else None,
            labels=labels,
            matrix=matrix,
            threshold=threshold,
            confusion=ConfusionMatrix(tp=tp, fp=fp, fn=fn, tn=tn),
            metrics=predictions.cut_estimates(resampled, resampler)
            | predictions.area_estimates(resampled, resampler),
            corrected=corrected,
            stability=stability,
            floor=found.floor,
            prevalence=None if self.prevalence is None else float(self.prevalence),
            warnings=notices + _few_errors(counts, self.prevalence),
        )
        return evaluation, predictions

    def _evaluate_classes(self, predictions: ClassPredictions) -> Performance:
        if self.prevalence is not None:
            raise InputError(
                "A prevalence is the share of one class. Name it with --positive: "
                f"{listing(self.truth.labels)}."
            )
        resampler, matrix = self.resampler(), predictions.matrix()
        drawn = predictions.resample(resampler)
        per_class, smoothed = multiclass.class_figures(predictions, drawn, resampler)
        labels = tuple(map(stored_label, self.truth.labels))
        actual, predicted = matrix.sum(axis=1), matrix.sum(axis=0)
        true = tuple(labels[code] for code in np.flatnonzero(actual))
        seen = tuple(labels[code] for code in np.flatnonzero(actual + predicted))
        return Performance(
            **self._description(),
            positive=None,
            goal=None if predictions.costs is None else str(self.goal),
            labels=labels,
            matrix=tuple(map(tuple, matrix.tolist())),
            threshold=None,
            confusion=None,
            metrics=multiclass.overall_estimates(predictions, drawn, smoothed, resampler),
            averaged=dict.fromkeys(("f1", "precision", "recall"), seen)
            | dict.fromkeys(("balanced_accuracy", "roc_auc", "average_precision"), true),
            per_class=per_class,
            warnings=self._never_predicted(labels, matrix),
        )

    def _never_predicted(self, labels: tuple[Label, ...], matrix: Array) -> tuple[Notice, ...]:
        codes = np.flatnonzero(matrix.any(axis=1) & ~matrix.any(axis=0))
        if not len(codes):
            return ()
        missed = quote_some(labels[code] for code in codes)
        message = f"No row is predicted as {missed}, so recall there is 0."
        if absent := list(compress(self.truth.labels, self.truth.counts() == 0)):
            message += f" No row is truly {quote_some(absent)}: check that the spellings match."
        return (Notice("never_predicted", message, count=len(codes)),)

    def _description(self) -> dict[str, Any]:
        counts = self.truth.counts().tolist()
        return {
            "rows": sum(counts),
            "target": self.target,
            "classes": dict(zip(map(str, self.truth.labels), counts, strict=True)),
            "source": self.source,
            "groups": self.groups.count or None,
        }

    def _two_labels(self, positive: Any) -> tuple[Label, ...]:
        labels = self.truth.labels
        pair = labels if len(labels) == 2 else conventional_pair(labels)
        return tuple(map(stored_label, pair or (f"not {positive}", positive)))


def _few_errors(counts: Counts, prevalence: float | None) -> tuple[Notice, ...]:
    """Warn where restating makes a figure rest on a handful of mistakes in one class."""
    if prevalence is None:
        return ()
    tp, fp, fn, tn = counts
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
    return (Notice("few_errors", message, count=int(wrong)),)


def _as_threshold(threshold: float) -> float:
    try:
        return float(as_numbers(threshold, "The threshold").item())
    except ValueError as error:
        raise InputError(f"The threshold is {threshold!r}. Give one finite number.") from error
