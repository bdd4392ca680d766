"""The parts of a trained model, its report, and a change of its goal or threshold."""

from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

from ginigrove.evaluation.goals import DEFAULT_GOAL, ClassCosts, parse_goal
from ginigrove.report.content import Content
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.records import to_json
from ginigrove.workflow.explain.diagnostics import Diagnostics
from ginigrove.workflow.explain.tree_view import view_tree
from ginigrove.workflow.inputs.options import check_decision
from ginigrove.workflow.model.decision import HeldOutData, choose_and_evaluate
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import (
    Evaluation,
    LabelledScores,
    ReportData,
    as_evaluation,
    decide_command,
    result_content,
)

_TREE_DEPTH = 3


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

    def __post_init__(self) -> None:
        calibrator, rows = self.predictor.calibrator, self.held_out.test or self.held_out.validation
        truth = rows.codes if calibrator.positive is None else rows.codes == calibrator.positive
        scores = LabelledScores(truth, rows.scores, calibrator.calibrated, rows.repeats)
        data = ReportData(scores, inputs=self.inputs)
        object.__setattr__(self, "evaluation", as_evaluation(self.evaluation, data))


def model_content(model: ModelState) -> Content:
    """What its report shows."""
    content = result_content(model.evaluation, {"": [decide_command(model.path)]})
    has_trees = model.predictor.blend.forest is not None
    return replace(
        content,
        diagnostics=to_json(model.diagnostics),
        tree=to_json(view_tree(model.predictor, 0, _TREE_DEPTH)) if has_trees else None,
        positive_column=model.predictor.calibrator.positive,
        inputs=(*content.inputs, *filter(None, [model.path])),
    )


def decide(
    model: ModelState, goal: str | None, threshold: float | None, **settings: Any
) -> ModelState:
    """The same forest under another goal or threshold, and any new `confidence` or `prevalence`."""
    record, old = replace(model.held_out.record, **settings), model.evaluation
    if goal is None and threshold is None:
        if not settings:
            raise InputError("Give a --goal, such as f2 or recall:0.9, or a --threshold.")
        goal, threshold = old.goal, None if old.goal else old.threshold
    check_decision(goal, threshold, record.confidence, record.prevalence)
    check_probability_threshold(threshold)
    parsed = parse_goal(goal or DEFAULT_GOAL)
    suits_classes = parsed.text == DEFAULT_GOAL or isinstance(parsed, ClassCosts)
    if old.positive is None and not (suits_classes and threshold is record.prevalence is None):
        raise InputError(
            f"This model has {len(old.classes):,} classes and no positive one, so it has no "
            "threshold. Give costs, as in --goal cost:TRUE/PREDICTED=5, or train with --positive."
        )
    held_out, predictor = replace(model.held_out, record=record), model.predictor
    new, basis = choose_and_evaluate(
        held_out, predictor.calibrator, predictor.classes, goal, threshold
    )
    evaluation = replace(old, **vars(replace(new, target=old.target)), basis=basis)
    predictor = replace(predictor, threshold=new.threshold, goal=new.goal)
    return replace(model, evaluation=evaluation, predictor=predictor, held_out=held_out)


def check_probability_threshold(threshold: Any) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise InputError(f"The threshold is {threshold!r}. Give a probability from 0 to 1.")
