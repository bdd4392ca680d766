"""The true labels and the checked options: all that models evaluated side by side share."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ginigrove.evaluation.budgets import RowPeriods
from ginigrove.evaluation.figures.bootstrap import Resampler
from ginigrove.evaluation.goals import Goal
from ginigrove.evaluation.groups import Groups
from ginigrove.evaluation.intervals import SHARED_ROWS_WIDENING
from ginigrove.evaluation.results import SOURCES, WeightedCounts
from ginigrove.evaluation.sample import Sample
from ginigrove.evaluation.settings import DecisionSettings
from ginigrove.evaluation.weights import checked_amounts, effective_rows, relative_weights
from ginigrove.metrics import inputs
from ginigrove.metrics.confusion import ConfusionMatrix
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import EncodedLabels, label_list, sorted_labels
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import quote_some


class EvaluationRows:
    """The rows to evaluate on.

    `classes` orders the columns of scores, and may name classes that have no rows. `source` says
    how the rows were held out. `weights` are sampling weights. `cost_columns` holds the columns
    that a goal names, and `periods` are for a budget.
    `by` maps a column's name to its levels and each row's place among them, or -1 for none. With
    `repeats`, and then no `groups`, each item stands for that many rows, and its score is the
    lowest of a bin that reaches up to the next one.

    `base_rate` is the share of positives that the probabilities were calibrated to, if not that of
    these rows. `calibrated_here` says that they were calibrated on these very rows, as goes without
    saying out of bag or across folds. `prices` replace the costs of a model's own goal.
    """

    def __init__(
        self,
        truth: EncodedLabels,
        settings: DecisionSettings,
        *,
        classes: Iterable[Any] | None = None,
        positive: Any = None,
        groups: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        repeats: Array | None = None,
        cost_columns: Mapping[str, Array] | None = None,
        by: Mapping[str, tuple[Sequence[Any], Array]] | None = None,
        periods: RowPeriods | None = None,
        target: str | None = None,
        source: str = "test",
        base_rate: float | None = None,
        calibrated_here: bool = False,
        prices: Goal | None = None,
    ) -> None:
        inputs.check_choice(source, "source", SOURCES)
        self.score_columns = truth.labels if classes is None else label_list(classes, "classes")
        labels = sorted_labels([*self.score_columns, *truth.labels], "The classes and true labels")
        self.truth = truth.recode(labels)._replace(repeats=repeats)
        self.settings, self.named_positive = settings, positive
        self.target, self.source, self.periods = target, source, periods
        self.base_rate, self.prices = base_rate, prices
        self.calibrated_here = calibrated_here or source != "test"
        self.cost_columns, self.by = dict(cost_columns or {}), dict(by or {})
        self.weights = None if weights is None else checked_amounts(weights, "The weight column")
        self.sample = Sample(Groups(groups), self._relative_weights(), repeats)
        if groups is not None:
            inputs.check_length(self.sample.groups.codes, len(truth.codes), "the groups")
        if self.sample.groups.count == 1:
            raise InputError("All rows are in one group. Intervals need at least two groups.")
        by_codes = [(name, codes) for name, (_, codes) in self.by.items()]
        for name, values in (*self.cost_columns.items(), *by_codes):
            inputs.check_length(values, len(truth.codes), f"the column {name!r}")
        if self.by:
            self.require_rows("--by")

    def _relative_weights(self) -> Array | None:
        if self.weights is None:
            return None
        self.require_rows("--weight")
        inputs.check_length(self.weights, len(self.truth.codes), "the weights")
        if not self.weights.any():
            raise InputError("Every weight is 0. Give at least one row a weight above 0.")
        relative = relative_weights(self.weights)
        return None if (relative == 1).all() else relative

    def require_rows(self, what: str) -> None:
        if self.truth.repeats is not None:
            raise InputError(f"{what} needs the rows themselves, and here there are only counts.")

    def resampler(self, *, paired: bool = False) -> Resampler:
        widening = 1.0 if self.source == "test" else SHARED_ROWS_WIDENING
        rows = int(self.truth.counts().sum())
        return Resampler(rows, self.sample, self.settings.seed, widening, paired=paired)

    def description(self) -> dict[str, Any]:
        """The fields of a `Performance` that describe the rows, whatever the model."""
        counts = self.truth.counts().tolist()
        return {
            "rows": sum(counts),
            "target": self.target,
            "classes": dict(zip(map(str, self.truth.labels), counts, strict=True)),
            "source": self.source,
            "groups": self.sample.groups.count or None,
        }

    def weighted_counts(
        self, matrix: Sequence[Sequence[float]], confusion: ConfusionMatrix | None = None
    ) -> WeightedCounts:
        assert self.weights is not None
        labels, codes, _ = self.truth
        sums = np.bincount(codes, self.weights, len(labels)).tolist()
        return WeightedCounts(
            float(self.weights.sum()),
            float(len(codes)) if self.sample.mass is None else effective_rows(self.sample.mass),
            dict(zip(map(str, labels), sums, strict=True)),
            tuple(tuple(map(float, row)) for row in matrix),
            confusion,
        )

    def never_predicted(self, labels: tuple[Label, ...], matrix: Array) -> tuple[Notice, ...]:
        codes = np.flatnonzero(matrix.any(axis=1) & ~matrix.any(axis=0))
        if not len(codes):
            return ()
        missed = quote_some(labels[code] for code in codes)
        message = f"No row is predicted as {missed}, so recall there is 0."
        if absent := list(compress(self.truth.labels, self.truth.counts() == 0)):
            message += f" No row is truly {quote_some(absent)}: check that the spellings match."
        return (Notice(Code.NEVER_PREDICTED, message, count=len(codes)),)
