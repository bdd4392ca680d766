"""Turning probabilities into decisions, in the same way for predicting and for evaluating."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ginigrove.evaluation.budgets import best_rows
from ginigrove.evaluation.costs import cost_matrix, decide_classes, row_costs
from ginigrove.evaluation.goals import (
    DEFAULT_GOAL,
    Budget,
    Goal,
    check_two_class_goal,
    parse_goal,
)
from ginigrove.evaluation.results import Performance
from ginigrove.evaluation.settings import DecisionSettings
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import listing
from ginigrove.runtime.errors import InputError

BANDS = ("flag", "review", "clear")
BALANCED = "balanced-accuracy"


class Decisions(NamedTuple):
    """The decisions, with an entry for each row.

    A field that the rule does not call for is None.
    """

    predicted: Array
    """Whether each row is flagged or, with no positive class, the column of its class."""
    expected_saving: Array | None = None
    band: Array | None = None
    """Each row's index into `BANDS`."""
    restated: Array | None = None
    """The probability at the rule's prevalence."""
    undecided: Array | None = None


@dataclass(frozen=True)
class DecisionRule:
    """Everything that is fixed once thresholds are chosen.

    A `threshold` decides if there is one. Otherwise the goal does, by costs or by a budget.
    Thresholds cut the probability as calibrated; savings and confidence use the restated one.
    """

    goal: str | None = None
    threshold: float | None = None
    classes: tuple[Any, ...] = ()
    """The order of the columns, where there is a column of probabilities for each class."""
    review: str | None = None
    review_threshold: float | None = None
    abstain: str | None = None
    abstain_threshold: float | None = None
    class_weights: dict[str, float] | None = None
    base_rate: float | None = None
    prevalence: float | None = None
    time: str | None = None
    """The column of dates that a budget by the day, week or month goes by."""

    @classmethod
    def of(cls, performance: Performance, classes: Sequence[Any] = ()) -> "DecisionRule":
        """The rule that gave these figures, for a model with these `classes`."""
        review, abstention = performance.review, performance.abstention
        base_rate = performance.base_rate
        if base_rate is None and performance.prevalence is not None:  # Format 1 does not keep it.
            base_rate = performance.classes.get(str(performance.positive), 0) / performance.rows
        return cls(
            goal=performance.goal,
            threshold=performance.threshold,
            classes=tuple(classes or performance.labels),
            review=review.goal if review else None,
            review_threshold=review.threshold if review else None,
            abstain=abstention.goal if abstention else None,
            abstain_threshold=abstention.threshold if abstention else None,
            class_weights=performance.class_weights,
            base_rate=base_rate,
            prevalence=performance.prevalence,
            time=performance.time,
        )

    @cached_property
    def parsed_goal(self) -> Goal:
        return parse_goal(self.goal or DEFAULT_GOAL)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The cost columns that `apply` needs."""
        return self.parsed_goal.columns if self.threshold is None else ()

    @cached_property
    def budget(self) -> int | None:
        """The greatest number of rows to flag, if any.

        A row's decision then depends on the others.
        """
        goal = self.parsed_goal
        return goal.rows if isinstance(goal, Budget) and self.threshold is None else None

    @cached_property
    def class_costs(self) -> Array | None:
        """With no positive class, the cost of each true (row) and predicted (column) class."""
        if self.class_weights is None:
            return cost_matrix(self.goal, self.classes)
        weights = [[self.class_weights.get(str(label), 0.0)] for label in self.classes]
        return (1 - np.eye(len(weights))) * weights

    def apply(
        self,
        probability: Array,
        cost_columns: Mapping[str, Array] | None = None,
        periods: Array | None = None,
        chosen: Array | None = None,
    ) -> Decisions:
        """Decide from the positive class's probability, or from a column for each class.

        A budget is spent anew in each of the rows' `periods`. If the rows are only a part of a
        table, `chosen` marks those of them on which the whole table's budget is spent.
        """
        saving = band = restated = undecided = None
        if probability.ndim == 2:
            predicted = decide_classes(probability, self.class_costs)
        else:
            restated = None if self.prevalence is None else self.restate(probability)
            if self.threshold is not None:
                predicted = probability >= self.threshold
            else:
                merit = self.merit(probability, cost_columns)
                saving = merit if self.parsed_goal.costs else None
                predicted = np.ones(len(merit), bool) if saving is None else saving > 0
                if self.budget is not None:
                    predicted &= (
                        best_rows(merit, self.budget, periods) if chosen is None else chosen
                    )
            if self.review_threshold is not None:
                band = self.bands(probability, predicted)
        if self.abstain_threshold is not None:
            undecided = self.confidence(probability, predicted) < self.abstain_threshold
        return Decisions(predicted, saving, band, restated, undecided)

    def merit(self, probability: Array, cost_columns: Mapping[str, Array] | None) -> Array:
        """Return each row's expected saving under the goal's costs, or else its probability."""
        if not (costs := self.parsed_goal.costs):
            return probability
        fp, fn = row_costs(costs, cost_columns)
        chance = self.restate(probability)
        return chance * fn - (1 - chance) * fp

    def bands(self, probability: Array, flagged: Array) -> Array:
        """Return each row's band (flag, review or clear) as an index into `BANDS`."""
        return ~flagged * (1 + (probability < self.review_threshold))

    def restate(self, probability: Array) -> Array:
        """Restate probabilities from the base rate to any prevalence, by Bayes' rule."""
        if self.prevalence is None or self.base_rate is None:
            return probability
        positive = probability * (self.prevalence / self.base_rate)
        negative = (1 - probability) * ((1 - self.prevalence) / (1 - self.base_rate))
        return positive / (positive + negative)

    def confidence(self, probability: Array, predicted: Array) -> Array:
        """The probability that each row's decision is right."""
        if probability.ndim == 2:
            return probability[np.arange(len(predicted)), predicted]
        chance = self.restate(probability)
        return np.where(predicted, chance, 1 - chance)


def check_goals(classes: Sequence[Any], has_positive: bool, settings: DecisionSettings) -> None:
    """Refuse goals that do not suit the classes."""
    goal, review = settings.goal_or_default, settings.review
    if has_positive:
        check_two_class_goal(goal)
    elif review is not None:
        raise InputError(
            f"--review needs a positive class. Name one of {listing(classes)} with --positive, or "
            "leave the least sure rows undecided with --abstain."
        )
    elif goal.text != BALANCED:
        cost_matrix(goal, classes)
