"""Typed columns to scores, calibrated probabilities and decisions."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.calibrator import Calibrator, Scores
from ginigrove.evaluation.costs import decide_classes
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.forest.fit.fitted import Forest
from ginigrove.learners.blend import Blend
from ginigrove.learners.member import Inputs
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.threads import count_threads
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.inputs.matrix import feature_inputs

if TYPE_CHECKING:
    import polars as pl

    from ginigrove.estimators.forest import RandomForestClassifier

_FEW_ROWS = 1_000  # are scored sooner than joblib, which counts the cores, is imported


@dataclass(frozen=True, eq=False)
class Predictor:
    """The parts of a model that prediction needs."""

    schema: Schema
    blend: Blend
    classes: tuple[Label, ...]
    calibrator: Calibrator
    rule: DecisionRule = field(default_factory=DecisionRule)
    cache: dict[str, Any] = field(default_factory=dict)
    """Holds the estimator, and is shared with copies that differ only in their rule."""

    @property
    def threshold(self) -> float | None:
        return self.rule.threshold

    @property
    def goal(self) -> str | None:
        return self.rule.goal

    @property
    def costs(self) -> NDArray[np.float64] | None:
        return self.rule.class_costs if self.calibrator.positive is None else None

    @property
    def forest(self) -> Forest:
        """For what only a forest or a tree can do. `blend.forest` is None where this raises."""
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
        """A user may limit them through the estimator's `n_jobs`."""
        return count_threads(self.cache.get("estimator", self.blend).n_jobs)

    def inputs(self, features: "pl.DataFrame") -> Inputs:
        return feature_inputs(features, self.blend.encoding)

    def raw_scores(self, features: "pl.DataFrame") -> NDArray[np.float64]:
        """Rows by classes, before calibration."""
        inputs = self.inputs(features)
        return self.blend.scores(inputs, 1 if inputs.matrix.n_rows <= _FEW_ROWS else self.threads)

    def probabilities(self, features: "pl.DataFrame") -> Scores:
        """Calibrated: the positive class's, or else a column for each class."""
        return self.calibrator.calibrated(self.calibrator.deciding(self.raw_scores(features)))

    def predict(
        self, features: "pl.DataFrame"
    ) -> tuple[NDArray[Any], Scores | None, Scores | None]:
        """Each row's class, the positive class's probability and, beyond two, every class's."""
        raw, positive = self.raw_scores(features), self.calibrator.positive
        probability = self.calibrator.calibrated(self.calibrator.deciding(raw))
        if positive is None:
            return decide_classes(probability, self.costs), None, probability
        assert self.threshold is not None
        flagged = probability >= self.threshold
        if len(self.classes) == 2:
            return np.where(flagged, positive, 1 - positive), probability, None
        shares = self.calibrator.other_shares(raw)
        by_class = shares * (1 - probability[:, None])
        by_class[:, positive] = probability
        return np.where(flagged, positive, decide_classes(shares)), probability, by_class
