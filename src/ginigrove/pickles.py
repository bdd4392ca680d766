"""Opens the pickles of earlier releases, which name modules and fields that have since moved."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

State = dict[str, Any]

# A released module, and where each of its classes and functions is: a module, and any new name.
_MOVED = {
    "estimators.sampling": {"Sampling": "forest.grow.bagging"},
    "forest.bagging": {"Bagging": "forest.grow.bagging"},
    "forest.prediction": {"Router": "forest.predict.traversal TreePredictor"},
    "metrics.calibration": dict.fromkeys(
        ["Calibration", "ClassCalibration"], "evaluation.calibration"
    ),
    "metrics.results": dict.fromkeys(
        ["ClassFigures", "Difference", "Estimate", "FloorCheck", "Stability"], "evaluation.results"
    ),
    "tables.drift": {"Profile": "tables.columns.schema"},
    "tables.schema": dict.fromkeys(["Column", "Schema"], "tables.columns.schema"),
    "workflow.backing": {
        "Backing": "workflow.results.evaluation ReportData",
        "JudgedRows": "workflow.results.evaluation LabelledScores",
    },
    "workflow.described": dict.fromkeys(
        ["Comparison", "Evaluation", "ForestFacts"], "workflow.results.evaluation"
    ),
    "workflow.evaluating": {"evaluate": "workflow.evaluate.evaluating"},
    "workflow.insight": {"Insight": "workflow.explain.diagnostics Diagnostics"},
    "workflow.judging": {
        "Evidence": "workflow.model.decision HeldOutData",
        "Record": "workflow.model.decision TrainingRecord",
        "ScoredRows": "workflow.model.decision",
    },
    "workflow.loading": {"load": "workflow.model.model"},
    "workflow.model": {"Model": "workflow.model.model"},
    "workflow.notices": {"DataWarning": "workflow.results.notices"},
    "workflow.oob_curve": {"OobCurve": "workflow.explain.diagnostics"},
    "workflow.partial_dependence": {"Dependence": "workflow.explain.diagnostics"},
    "workflow.predictor": {"Predictor": "workflow.predict.predictor"},
    "workflow.scale": {"Scale": "evaluation.calibrator Calibrator"},
    "workflow.training": {"train": "workflow.train.training"},
}


def register_old_modules() -> None:
    """`workflow.model` is left out, since that package exists and asks for itself."""
    for old in _MOVED.keys() - {"workflow.model"}:
        module = sys.modules[f"ginigrove.{old}"] = ModuleType(f"ginigrove.{old}")
        vars(module)["__getattr__"] = partial(moved_object, old)


def moved_object(old_module: str, name: str) -> Any:
    if name not in _MOVED[old_module]:
        raise AttributeError(f"module 'ginigrove.{old_module}' has no attribute {name!r}")
    module, _, new_name = _MOVED[old_module][name].partition(" ")
    found = getattr(importlib.import_module(f"ginigrove.{module}"), new_name or name)
    if name not in _UPGRADES:
        return found

    def set_state(self: Any, state: State) -> None:
        object.__setattr__(self, "__class__", found)
        vars(self).update(_UPGRADES[name](state))

    return type(name, (found,), {"__setstate__": set_state})


def _evaluation(old: State) -> State:
    return {"_data": old.pop("_backing")} | old


def _predictor(old: State) -> State:
    estimator, calibrator = old.pop("forest"), old.pop("scale")
    for name in ("threshold", "goal", "costs"):  # `ModelState` makes the rule from its evaluation.
        old.pop(name, None)
    of_forest = importlib.import_module("ginigrove.learners.blend").Blend.of_forest
    blend = of_forest(vars(estimator)["_forest"], len(old["classes"]))
    return old | {"blend": blend, "calibrator": calibrator, "cache": {"estimator": estimator}}


def _model(old: State) -> State:
    state = importlib.import_module("ginigrove.workflow.model.state").ModelState
    parts = ("evaluation", "_predictor", "_evidence", "_insight", "_inputs", "_path")
    return {"_state": state(*map(old.get, parts))}


_UPGRADES: dict[str, Callable[[State], State]] = {
    "Evaluation": _evaluation,
    "Model": _model,
    "Predictor": _predictor,
}
