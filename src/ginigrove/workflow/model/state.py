"""The parts of a trained model, and what its report shows."""

from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ginigrove.evaluation.rule import DecisionRule
from ginigrove.report.content import Content
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.records import to_json
from ginigrove.workflow.explain.diagnostics import Diagnostics
from ginigrove.workflow.explain.tree_view import view_tree
from ginigrove.workflow.model.decision import HeldOutData
from ginigrove.workflow.model.provenance import Provenance
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import (
    Evaluation,
    LabelledScores,
    ReportData,
    as_evaluation,
    decide_command,
    result_content,
)


@dataclass(frozen=True, eq=False)
class ModelState:
    """The parts of a trained model. The public `Model` wraps one, and hides them."""

    evaluation: Evaluation
    predictor: Predictor
    held_out: HeldOutData
    diagnostics: Diagnostics
    inputs: tuple[Path, ...] = ()
    """The tables that it came from, which nothing may replace."""
    path: Path | None = None
    """The file that holds it, for the command that a report shows."""
    provenance: Provenance | None = None
    """None in a model that was trained before this was recorded."""

    def __post_init__(self) -> None:
        calibrator, rows = self.predictor.calibrator, self.held_out.test or self.held_out.validation
        truth = rows.codes if calibrator.positive is None else rows.codes == calibrator.positive
        weights = rows.metadata.weights
        scores = LabelledScores(truth, rows.scores, calibrator.calibrated, rows.repeats, weights)
        data = ReportData(scores, inputs=self.inputs)
        object.__setattr__(self, "evaluation", as_evaluation(self.evaluation, data))
        rule = DecisionRule.of(self.evaluation, self.predictor.classes)
        object.__setattr__(self, "predictor", replace(self.predictor, rule=rule))

    @property
    def base_rate(self) -> float | None:
        """The share of positives that the probabilities were calibrated to."""
        rows, positive = self.held_out.validation, self.predictor.calibrator.positive
        if positive is None or self.held_out.record.base_rate is not None:
            return self.held_out.record.base_rate
        counted_as = rows.metadata.weights if rows.repeats is None else rows.repeats
        return float(np.average(rows.codes == positive, weights=counted_as))

    def column_for(self, role: str) -> str | None:
        """The "weight" or "group" column of the rows that the figures come from."""
        options = self.provenance.options if self.provenance else {}
        name = options.get("data", options).get(role)
        return None if name is None else str(name)


def model_content(model: ModelState) -> Content:
    """What its report shows."""
    content = result_content(model.evaluation, {"": [decide_command(model.path)]})
    has_trees = model.predictor.blend.forest is not None
    return replace(
        content,
        diagnostics=to_json(model.diagnostics),
        tree=to_json(view_tree(model.predictor)) if has_trees else None,
        provenance=to_json(model.provenance),
        positive_column=model.predictor.calibrator.positive,
        inputs=(*content.inputs, *filter(None, [model.path])),
    )


def check_probability_threshold(threshold: Any) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise InputError(f"The threshold is {threshold!r}. Give a probability from 0 to 1.")
