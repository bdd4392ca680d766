"""The steps from checked rows and options to an `Performance`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.evaluation import binary, multiclass
from ginigrove.evaluation.binary import Decision
from ginigrove.evaluation.bootstrap import Resampler
from ginigrove.evaluation.costs import cost_matrix, decide_classes
from ginigrove.evaluation.goals import DEFAULT_GOAL, Goal, parse_goal
from ginigrove.evaluation.intervals import SHARED_ROWS_WIDENING
from ginigrove.evaluation.multiclass import Assignment
from ginigrove.evaluation.results import SOURCES, Label, Performance, stored_label
from ginigrove.evaluation.thresholds import (
    Rule,
    Search,
    check_two_class_goal,
    discount_rows,
    search,
)
from ginigrove.metrics.confusion import ConfusionMatrix
from ginigrove.metrics.inputs import (
    Array,
    as_numbers,
    as_scores,
    check_choice,
    check_confidence,
    check_length,
    check_prevalence,
    check_probabilities,
)
from ginigrove.metrics.labels import (
    EncodedLabels,
    choose_positive,
    conventional_pair,
    encode,
    label_list,
    listing,
    sorted_labels,
)
from ginigrove.metrics.sweep import sweep_bins
from ginigrove.runtime.errors import InputError


@dataclass(frozen=True)
class Evaluator:
    """The rows and the checked options: all that models judged side by side have in common."""

    truth: EncodedLabels
    score_columns: list[Any]
    named_positive: Any
    goal: Goal | None
    groups: Array | None
    seed: int
    confidence: float | None
    prevalence: float | None
    target: str | None
    source: str

    @classmethod
    def checked(
        cls,
        truth: EncodedLabels,
        classes: Iterable[Any] | None,
        positive: Any,
        goal: str | Goal | None,
        groups: ArrayLike | None,
        seed: int,
        confidence: float | None,
        prevalence: float | None,
        target: str | None,
        source: str,
    ) -> "Evaluator":
        check_choice(source, "source", SOURCES)
        check_confidence(confidence)
        check_prevalence(prevalence)
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
        columns = truth.labels if classes is None else label_list(classes, "classes")
        return cls(
            truth.recode(sorted_labels([*columns, *truth.labels], "The classes and true labels")),
            columns,
            positive,
            None if goal is None else parse_goal(goal),
            None if groups is None else _group_codes(groups, len(truth.codes)),
            seed,
            confidence,
            prevalence,
            target,
            source,
        )

    def resampler(self, *, paired: bool = False) -> Resampler:
        widening = 1.0 if self.source == "test" else SHARED_ROWS_WIDENING
        rows, repeats = int(self.truth.counts().sum()), self.truth.repeats
        return Resampler(rows, self.groups, self.seed, widening, paired=paired, repeats=repeats)

    def judge_labels(self, predicted: EncodedLabels) -> Performance:
        positive = choose_positive(self.truth.labels, self.truth.counts(), self.named_positive)
        if positive is None:
            codes = predicted.recode(self.truth.labels).codes
            costs = cost_matrix(self.goal, self.truth.labels)
            return self._judge_classes(Assignment(self.truth, codes, None, costs))
        flags = predicted.rows_of(positive).astype(np.float64)
        evaluation = self._judge_cut(positive, flags, 0.5)[0]
        return replace(evaluation, threshold=None, metrics=evaluation.metrics | binary.unranked())

    def judge_scores(
        self, values: ArrayLike, threshold: float | None, name: str = "scores"
    ) -> tuple[Performance, Decision | Assignment]:
        labels, scores = self.truth.labels, as_scores(values, len(self.truth.codes), name)
        # A column for each class says which way the scores point; a lone column does not.
        by_class = scores.ndim == 2
        positive = choose_positive(labels, self.truth.counts(), self.named_positive, guess=by_class)
        if by_class:
            scores = self._in_label_order(scores, name)
        if positive is not None:
            if by_class:
                scores = np.ascontiguousarray(scores[:, labels.index(positive)])
            return self._judge_cut(positive, scores, threshold)
        if not by_class or threshold is not None:
            raise InputError(
                f"There are {len(labels):,} classes, and a {'threshold' if by_class else 'score'} "
                f"is for one against the rest. Name it with --positive: {listing(labels)}."
            )
        costs = cost_matrix(self.goal, labels)
        if costs is not None:
            check_probabilities(scores, name)
        assignment = Assignment(self.truth, decide_classes(scores, costs), scores, costs)
        return self._judge_classes(assignment), assignment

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

    def _judge_cut(
        self, positive: Any, scores: Array, threshold: float | None
    ) -> tuple[Performance, Decision]:
        check_two_class_goal(self.goal)
        is_positive = self.truth.rows_of(positive)
        sweep = sweep_bins(is_positive, scores, self.truth.repeats)
        if self.prevalence is not None and not sweep.has_both_classes():
            raise InputError("Restating for a prevalence needs rows of both classes.")
        goal, corrected = self.goal, threshold is None and sweep.has_both_classes()
        rule = Rule(goal or parse_goal(DEFAULT_GOAL), self.confidence, self.prevalence)
        if threshold is None:
            goal = rule.goal
            rule = discount_rows(rule, sweep, is_positive, scores, groups=self.groups)
            found = search(sweep, rule)
            threshold = sweep.threshold_at(found.cut)
        else:
            threshold = _as_threshold(threshold)
            found = Search(sweep.cut_at(threshold), rule)
        decision = Decision(is_positive, scores, sweep, found.cut, goal, self.prevalence)
        resampler = self.resampler()
        resampled = decision.resample(resampler)
        optimism, stability = (
            binary.choose_again(decision, resampled, found.rule) if corrected else ({}, None)
        )
        tp, fp, fn, tn = map(int, sweep.counts_at(found.cut))
        labels = self._two_labels(positive)
        positive_last = labels[1] == stored_label(positive)
        evaluation = Performance(
            **self._description(),
            positive=stored_label(positive),
            goal=goal.text if goal else None,
            labels=labels,
            matrix=((tn, fp), (fn, tp)) if positive_last else ((tp, fn), (fp, tn)),
            threshold=threshold,
            confusion=ConfusionMatrix(tp=tp, fp=fp, fn=fn, tn=tn),
            metrics=binary.cut_estimates(decision, resampled, resampler, optimism)
            | binary.ranking_estimates(decision, resampled, resampler),
            corrected=corrected,
            stability=stability,
            floor=found.floor,
            prevalence=None if self.prevalence is None else float(self.prevalence),
            warnings=found.warnings,
        )
        return evaluation, decision

    def _judge_classes(self, assignment: Assignment) -> Performance:
        if self.prevalence is not None:
            raise InputError(
                "A prevalence is the share of one class. Name it with --positive: "
                f"{listing(self.truth.labels)}."
            )
        resampler, matrix = self.resampler(), assignment.matrix()
        drawn = assignment.resample(resampler)
        labels = tuple(map(stored_label, self.truth.labels))
        actual, predicted = matrix.sum(axis=1), matrix.sum(axis=0)
        true = tuple(labels[code] for code in np.flatnonzero(actual))
        seen = tuple(labels[code] for code in np.flatnonzero(actual + predicted))
        return Performance(
            **self._description(),
            positive=None,
            goal=None if assignment.costs is None else str(self.goal),
            labels=labels,
            matrix=tuple(map(tuple, matrix.tolist())),
            threshold=None,
            confusion=None,
            metrics=multiclass.overall_estimates(assignment, drawn, resampler),
            averaged=dict.fromkeys(("f1", "precision", "recall"), seen)
            | dict.fromkeys(("balanced_accuracy", "roc_auc", "average_precision"), true),
            per_class=multiclass.class_figures(assignment, drawn, resampler),
        )

    def _description(self) -> dict[str, Any]:
        counts = self.truth.counts().tolist()
        return {
            "rows": sum(counts),
            "target": self.target,
            "classes": dict(zip(map(str, self.truth.labels), counts, strict=True)),
            "source": self.source,
            "groups": None if self.groups is None else int(self.groups.max()) + 1,
        }

    def _two_labels(self, positive: Any) -> tuple[Label, ...]:
        labels = self.truth.labels
        pair = labels if len(labels) == 2 else conventional_pair(labels)
        return tuple(map(stored_label, pair or (f"not {positive}", positive)))


def _group_codes(groups: ArrayLike, rows: int) -> Array:
    coded = encode(groups, "the groups")
    check_length(coded.codes, rows, "the groups")
    if len(coded.labels) < 2:
        raise InputError("All rows are in one group. Intervals need at least two groups.")
    return coded.codes.astype(np.intp)


def _as_threshold(threshold: float) -> float:
    try:
        return float(as_numbers(threshold, "The threshold").item())
    except ValueError as error:
        raise InputError(f"The threshold is {threshold!r}. Give one finite number.") from error
