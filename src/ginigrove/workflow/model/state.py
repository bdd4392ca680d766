"""The parts of a trained model, and what its report shows."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ginigrove.evaluation.rule import DecisionRule
from ginigrove.report.content import Content
from ginigrove.runtime.records import to_json
from ginigrove.tables.columns.rare import rare_levels, with_round_ends
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.explain.diagnostics import Diagnostics
from ginigrove.workflow.explain.terms import equation_of
from ginigrove.workflow.explain.tree_view import view_tree
from ginigrove.workflow.model.decision import HeldOutData
from ginigrove.workflow.model.provenance import Provenance
from ginigrove.workflow.model.stored_rows import anonymous
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import (
    Evaluation,
    LabelledScores,
    ReportData,
    as_evaluation,
    decide_command,
    path_word,
    result_content,
)


@dataclass(frozen=True, eq=False)
class ModelState:
    """The parts of a trained model. The public `Model` wraps one, and hides them.

    Its rows, curves and histograms are made fit to share as it is built, so that a model decides,
    monitors and draws alike before and after it is saved.
    """

    evaluation: Evaluation
    predictor: Predictor
    held_out: HeldOutData
    diagnostics: Diagnostics
    inputs: tuple[Path, ...] = ()
    """The tables that the model came from, which nothing may replace."""
    path: Path | None = None
    """The file that holds the model, for the command that a report shows."""
    provenance: Provenance | None = None
    """None in a model that was trained before this was recorded."""

    def __post_init__(self) -> None:
        validation, test = self.held_out.validation, self.held_out.test
        held_out = replace(
            self.held_out, validation=anonymous(validation), test=test and anonymous(test)
        )
        object.__setattr__(self, "held_out", held_out)
        schema = _with_round_ends(self.predictor.schema)
        object.__setattr__(self, "diagnostics", self.diagnostics.without_rare_levels(schema))
        calibrator, rows = self.predictor.calibrator, self.held_out.test or self.held_out.validation
        truth = rows.codes if calibrator.positive is None else rows.codes == calibrator.positive
        weights = rows.metadata.weights
        scores = LabelledScores(truth, rows.scores, calibrator.calibrated, rows.repeats, weights)
        data = ReportData(scores, inputs=self.inputs)
        rule = DecisionRule.of(self.evaluation, self.predictor.classes)
        object.__setattr__(self, "predictor", replace(self.predictor, schema=schema, rule=rule))
        equation = equation_of(
            self.predictor, [str(e["column"]) for e in self.evaluation.importance]
        )
        object.__setattr__(
            self, "evaluation", as_evaluation(self.evaluation, data, equation=equation)
        )

    @property
    def base_rate(self) -> float | None:
        """The share of positives that the probabilities were calibrated to."""
        rows, positive = self.held_out.validation, self.predictor.calibrator.positive
        if positive is None or self.held_out.record.base_rate is not None:
            return self.held_out.record.base_rate
        counted_as = rows.metadata.weights if rows.repeats is None else rows.repeats
        return float(np.average(rows.codes == positive, weights=counted_as))

    @property
    def roles(self) -> dict[str, str]:
        """The weight, group, count and time columns of the rows that the figures come from."""
        options = self.provenance.options if self.provenance else {}
        named = {
            role: options.get("data", options).get(role) for role in ("weight", "group", "count")
        }
        periods = self.held_out.validation.metadata.periods
        named["time"] = periods.column if periods else options.get("time")
        return {role: str(n) for role, n in named.items() if n is not None and n is not False}


def _with_round_ends(schema: Schema) -> Schema:
    """The schema with no exact least or greatest value, as formats 1 and 2 have them."""
    columns = tuple(
        replace(column, profile=with_round_ends(column.profile))
        if column.profile and not column.levels
        else column
        for column in schema.columns
    )
    return schema if columns == schema.columns else replace(schema, columns=columns)


def model_content(model: ModelState, *, drawn: bool = True) -> Content:
    """Return what the model's report shows. Without `drawn`, it has only what words need."""
    content = result_content(model.evaluation, {"": [decide_command(model.path)]}, drawn=drawn)
    blend = model.predictor.blend
    shows_tree = blend.forest is not None and (drawn or blend.learner == "tree")
    in_equation = model.predictor.schema.used if model.evaluation.equation else []
    return replace(
        content,
        diagnostics=to_json(model.diagnostics),
        tree=to_json(view_tree(model.predictor, hide_rare=True)) if shows_tree else None,
        rare_levels={column.name: rare_levels(column) for column in in_equation},
        provenance=to_json(model.provenance),
        saved=None if model.path is None else path_word(model.path),
        positive_column=model.predictor.calibrator.positive,
        inputs=(*content.inputs, *filter(None, [model.path])),
    )
