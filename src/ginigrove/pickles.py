"""Opens the pickles of earlier releases, which name modules and fields that have since moved."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

State = dict[str, Any]

# A released module, and where each of its classes is: a module, and any new name.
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
    "workflow.insight": {"Insight": "workflow.explain.diagnostics Diagnostics"},
    "workflow.judging": {
        "Evidence": "workflow.model.decision HeldOutData",
        "Record": "workflow.model.decision TrainingRecord",
        "ScoredRows": "workflow.results.scored",
    },
    "workflow.model": {"Model": "workflow.model.model"},
    "workflow.notices": {"DataWarning": "workflow.results.notices"},
    "workflow.oob_curve": {"OobCurve": "workflow.explain.diagnostics"},
    "workflow.partial_dependence": {"Dependence": "workflow.explain.diagnostics"},
    "workflow.predictor": {"Predictor": "workflow.predict.predictor"},
    "workflow.scale": {"Scale": "evaluation.calibrator Calibrator"},
}
# These released modules held only public names, which the package itself still has.
_PUBLIC = ("workflow.evaluating", "workflow.loading", "workflow.training")


class _OldModules:
    """Imports a released module when a pickle names it. It comes after every other finder."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != "ginigrove" or not (old in _MOVED or old in _PUBLIC):
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes the usual empty module."""

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("ginigrove.")
        vars(module)["__getattr__"] = partial(moved_object, old)


def find_old_modules() -> None:
    """Let `pickle` import the modules that released pickles name."""
    sys.meta_path.append(_OldModules())


def moved_object(old_module: str, name: str) -> Any:
    """Today's class or function for a `name` in a released module."""
    if old_module in _PUBLIC and name in (package := sys.modules["ginigrove"]).__all__:
        return getattr(package, name)
    if name not in _MOVED.get(old_module, ()):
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


def _evidence(old: State) -> State:
    storage, record = importlib.import_module("ginigrove.workflow.model.storage"), old["record"]
    held_out = storage.HeldOutData(**old, settings=storage.stored_settings(vars(record)))
    return vars(storage.with_notices_by_table(held_out))


def _model(old: State) -> State:
    state = importlib.import_module("ginigrove.workflow.model.state").ModelState
    parts = ("evaluation", "_predictor", "_evidence", "_insight", "_inputs", "_path")
    return {"_state": state(*map(old.get, parts))}


_UPGRADES: dict[str, Callable[[State], State]] = {
    "Evaluation": _evaluation,
    "Evidence": _evidence,
    "Model": _model,
    "Predictor": _predictor,
}
