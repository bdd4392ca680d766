"""The steps from one model's scores or labels to a `Performance`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.evaluation.costs import cost_matrix
from ginigrove.evaluation.figures import multiclass
from ginigrove.evaluation.figures.bands import abstention
from ginigrove.evaluation.figures.diagnostic import are_probabilities, class_brier
from ginigrove.evaluation.figures.multiclass import ClassPredictions
from ginigrove.evaluation.figures.rows import EvaluationRows
from ginigrove.evaluation.figures.subgroups import subgroups
from ginigrove.evaluation.figures.two_classes import TwoClassDecision, evaluate_two_classes
from ginigrove.evaluation.results import Metrics, Performance, stored_label
from ginigrove.evaluation.rule import BALANCED, DecisionRule, check_goals
from ginigrove.metrics.inputs import Array, as_numbers, as_scores, check_probabilities
from ginigrove.metrics.labels import EncodedLabels, choose_positive, count_matrix, listing
from ginigrove.runtime.errors import InputError


class Evaluator(EvaluationRows):
    """Evaluates any number of models on the same rows."""

    def evaluate_labels(
        self, predicted: EncodedLabels
    ) -> tuple[Performance, TwoClassDecision | ClassPredictions]:
        """Return the figures of predicted labels, and the predictions behind those figures."""
        if self.settings.review or self.settings.abstain:
            flag = "--review" if self.settings.review else "--abstain"
            raise InputError(f"{flag} sets a threshold, so it needs scores, not predicted labels.")
        positive = choose_positive(self.truth.labels, self.truth.counts(), self.named_positive)
        if positive is None:
            return self._evaluate_classes(None, None, predicted.recode(self.truth.labels).codes)
        return evaluate_two_classes(self, positive, None, decided=predicted.rows_of(positive))

    def evaluate_scores(
        self,
        values: ArrayLike,
        threshold: float | None,
        name: str = "scores",
        *,
        rule: DecisionRule | None = None,
    ) -> tuple[Performance, TwoClassDecision | ClassPredictions]:
        """Return the figures of scores, and the predictions behind them.

        Errors call them `name`.
        """
        labels, scores = self.truth.labels, as_scores(values, len(self.truth.codes), name)
        # A column for each class says which way the scores point; a lone column does not.
        by_class = scores.ndim == 2
        positive = choose_positive(labels, self.truth.counts(), self.named_positive, guess=by_class)
        if by_class:
            columns = list(rule.classes) if rule and rule.classes else self.score_columns
            scores = self._in_label_order(scores, columns, name)
        if positive is not None:
            if by_class:
                scores = np.ascontiguousarray(scores[:, labels.index(positive)])
            threshold = None if threshold is None else _as_threshold(threshold)
            return evaluate_two_classes(self, positive, scores, threshold, rule, name=name)
        if not by_class or threshold is not None:
            raise InputError(
                f"There are {len(labels):,} classes, and a {'threshold' if by_class else 'score'} "
                f"is for one against the rest. Name it with --positive: {listing(labels)}."
            )
        return self._evaluate_classes(scores, rule, None, name)

    def _in_label_order(self, scores: Array, columns: list[Any], name: str) -> Array:
        labels = self.truth.labels
        if scores.shape[1] != len(columns) or len(columns) < 2 or not set(columns) <= set(labels):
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

    def _class_rule(self, fixed: DecisionRule | None) -> DecisionRule:
        labels = self.truth.labels
        if fixed is not None:
            return replace(fixed, classes=tuple(labels))
        weights = None
        if self.settings.goal and self.settings.goal.text == BALANCED:
            sums = np.bincount(self.truth.codes, self.sample.mass, len(labels))
            mean = sums[sums > 0].mean()
            weights = {
                str(label): float(mean / total) if total else 0.0
                for label, total in zip(labels, sums, strict=True)
            }
        goal = self.settings.goal.text if self.settings.goal else None
        return DecisionRule(goal, classes=tuple(labels), class_weights=weights)

    def _evaluate_classes(
        self,
        scores: Array | None,
        fixed: DecisionRule | None,
        decided: Array | None,
        name: str = "",
    ) -> tuple[Performance, ClassPredictions]:
        truth, sample = self.truth, self.sample
        check_goals(truth.labels, False, self.settings)
        if self.settings.prevalence is not None:
            raise InputError(
                "A prevalence is the share of one class. Name it with --positive: "
                f"{listing(truth.labels)}."
            )
        rule = self._class_rule(fixed)
        if decided is None:
            assert scores is not None
            if rule.class_costs is not None:
                check_probabilities(scores, name)
            decided = rule.apply(scores).predicted
        # Beside a fixed rule, a goal only prices the mistakes.
        named = self._class_rule(None) if fixed and self.settings.goal else rule
        prices = self.prices or named.parsed_goal
        costs = cost_matrix(prices, truth.labels) if prices.optimises == "cost" else None
        predictions = ClassPredictions(truth, decided, scores, costs, sample)
        resampler, size = self.resampler(), len(truth.labels)
        drawn = predictions.resample(resampler)
        per_class, smoothed = multiclass.class_figures(predictions, drawn, resampler)
        metrics = multiclass.overall_estimates(predictions, drawn, smoothed, resampler)
        labels, counts = tuple(map(stored_label, truth.labels)), predictions.counts
        true = tuple(labels[code] for code in np.flatnonzero(counts.tp + counts.fn))
        seen = tuple(labels[code] for code in np.flatnonzero(counts.tp + counts.fn + counts.fp))
        matrix = count_matrix(truth.codes, decided, size, truth.repeats).astype(np.intp)
        right, confidence, weighted = truth.codes == decided, None, None
        if scores is not None and are_probabilities(scores):
            metrics["brier"] = class_brier(truth.codes, scores, resampler)
            confidence = rule.confidence(scores, decided) if self.by else None
        if self.weights is not None:
            sums = count_matrix(truth.codes, decided, size, self.weights)
            weighted = self.weighted_counts(sums.tolist())
        kept, notices = abstention(self, rule, scores, decided, right, sample, resampler.z, name)
        performance = Performance(
            **self.description(),
            positive=None,
            goal=None if named.class_costs is None else named.goal,
            labels=labels,
            matrix=tuple(map(tuple, matrix.tolist())),
            threshold=None,
            confusion=None,
            metrics=Metrics(metrics),
            averaged=dict.fromkeys(("f1", "precision", "recall"), seen)
            | dict.fromkeys(("balanced_accuracy", "roc_auc", "average_precision"), true),
            per_class=per_class,
            warnings=self.never_predicted(labels, matrix) + notices,
            weighted=weighted,
            abstention=kept,
            by=subgroups(self.by, sample, right, None, confidence, resampler.widening),
            class_weights=None if scores is None else rule.class_weights,
        )
        return performance, predictions


def _as_threshold(threshold: float) -> float:
    try:
        return float(as_numbers(threshold, "The threshold").item())
    except ValueError as error:
        raise InputError(f"The threshold is {threshold!r}. Give one finite number.") from error
