"""Turning typed columns into scores, calibrated probabilities and decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.calibrator import Calibrator, Scores
from ginigrove.evaluation.costs import decide_classes
from ginigrove.evaluation.rule import DecisionRule, Decisions
from ginigrove.forest.fit.fitted import Forest
from ginigrove.learners.blend import Blend
from ginigrove.learners.member import Inputs
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.threads import count_threads
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.names import ColumnFinder
from ginigrove.workflow.inputs.matrix import feature_inputs

if TYPE_CHECKING:
    import polars as pl

    from ginigrove.estimators.forest import RandomForestClassifier

# So many rows are scored sooner than joblib, which counts the cores, is imported.
_FEW_ROWS = 1_000


class Prediction(NamedTuple):
    codes: NDArray[Any]
    """Each row's class, even if the row is left undecided."""
    probability: Scores | None
    """The probability of the positive class, if there is one."""
    by_class: Scores | None
    """The probability of each class. It is None for two classes."""
    decisions: Decisions

    @property
    def outcomes(self) -> NDArray[Any]:
        """Each row's class, or -1 if the row is left undecided."""
        undecided = self.decisions.undecided
        return self.codes if undecided is None else np.where(undecided, -1, self.codes)


@dataclass(frozen=True, eq=False)
class Predictor:
    """The parts of a model that prediction needs."""

    schema: Schema
    blend: Blend
    classes: tuple[Label, ...]
    calibrator: Calibrator
    rule: DecisionRule = field(default_factory=DecisionRule)
    cache: dict[str, Any] = field(default_factory=dict)
    """It holds the estimator, and is shared with copies that differ only in their rule."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "forest" in state:  # Pickles from before there were other learners have this.
            state["blend"] = Blend.of_forest(state.pop("forest"), len(state["classes"]))
        vars(self).update(state)

    @cached_property
    def cost_columns(self) -> dict[str, str]:
        """For each column that the rule's costs name, its spelling in training if that is known."""
        finder = ColumnFinder(list(self.schema.kinds), "the model")
        return {name: finder.get(name) or name for name in self.rule.columns}

    @cached_property
    def needed(self) -> dict[str, None]:
        """The columns that new rows must have, in order."""
        names = [*self.schema.required, *self.cost_columns.values(), self.rule.time]
        return dict.fromkeys(filter(None, names))

    @cached_property
    def known(self) -> frozenset[str]:
        """The `needed` columns, and the columns that training left out."""
        return frozenset([*self.needed, *self.schema.kinds])

    @property
    def forest(self) -> Forest:
        """The model's forest or tree. It raises `InputError` if the model has neither."""
        if self.blend.forest is None:
            kept = " and ".join(self.blend.facts.weights)
            raise InputError(
                f"This model has no forest: it is made of {kept}. "
                "Train with --learner forest or --learner tree to have one."
            )
        return self.blend.forest

    @property
    def estimator(self) -> "RandomForestClassifier":
        """The forest as the scikit-learn class, which is imported only now."""
        from ginigrove.estimators.forest import as_estimator

        if "estimator" not in self.cache:
            self.cache["estimator"] = as_estimator(self.forest, self.classes)
        return self.cache["estimator"]

    @property
    def threads(self) -> int:
        """The number of threads to predict with, which the estimator's `n_jobs` can limit."""
        return count_threads(self.cache.get("estimator", self.blend).n_jobs)

    def for_workers(self) -> "Predictor":
        """Return a copy that uses one thread, since Dask runs a task on each of a worker's."""
        return replace(self, blend=self.blend.for_workers(), cache={})

    def inputs(self, features: "pl.DataFrame") -> Inputs:
        return feature_inputs(features, self.blend.encoding)

    def raw_scores(self, features: "pl.DataFrame") -> NDArray[np.float64]:
        """Return the scores before calibration, as rows by classes."""
        return self.scores(self.inputs(features))

    def probabilities(self, features: "pl.DataFrame") -> Scores:
        """Return the calibrated probability of the positive class, or else of every class."""
        return self.calibrator.calibrated(self.calibrator.deciding(self.raw_scores(features)))

    def class_probabilities(self, inputs: Inputs) -> Scores:
        """Return the calibrated probabilities, with a column for each class."""
        probability, by_class, _ = self._calibrated(self.scores(inputs))
        if by_class is not None:
            return by_class
        pair = [1 - probability, probability]
        return np.column_stack(pair if self.calibrator.positive else pair[::-1])

    def predict(
        self,
        inputs: Inputs,
        cost_columns: Mapping[str, NDArray[np.float64]] | None = None,
        chosen: NDArray[np.bool_] | None = None,
    ) -> Prediction:
        """Score the rows and decide on them. `chosen` marks those that a budget takes."""
        return self.decide(self.scores(inputs), cost_columns, chosen)

    def decide(
        self,
        raw: NDArray[np.float64],
        cost_columns: Mapping[str, NDArray[np.float64]] | None = None,
        chosen: NDArray[np.bool_] | None = None,
    ) -> Prediction:
        """Do as `predict` does, for rows whose `raw` scores are known."""
        probability, by_class, others = self._calibrated(raw)
        decisions = self.rule.apply(probability, cost_columns, chosen=chosen)
        if (positive := self.calibrator.positive) is None:
            return Prediction(decisions.predicted, None, by_class, decisions)
        other = 1 - positive if others is None else decide_classes(others)
        codes = np.where(decisions.predicted, positive, other)
        return Prediction(codes, probability, by_class, decisions)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        return self.blend.scores(inputs, 1 if inputs.matrix.n_rows <= _FEW_ROWS else self.threads)

    def _calibrated(self, raw: Scores) -> tuple[Scores, Scores | None, Scores | None]:
        """Return the probabilities that the rule decides on, and two arrays for many classes.

        These are each class's probability, and how the other classes share what a positive one
        leaves.
        """
        positive = self.calibrator.positive
        if positive is not None and len(raw) == 1:
            # NumPy gives a scalar the same bits in a quarter of the time.
            probability = np.array([self.calibrator.calibrated(raw[0, positive])])
        else:
            probability = self.calibrator.calibrated(self.calibrator.deciding(raw))
        if positive is None:
            return probability, probability, None
        if len(self.classes) == 2:
            return probability, None, None
        others = self.calibrator.other_shares(raw)
        by_class = others * (1 - probability[:, None])
        by_class[:, positive] = probability
        return probability, by_class, others
