"""A model file back to a `Model`, with every part checked against the others."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ginigrove.estimators.state import forest_from_state
from ginigrove.evaluation.calibration import Calibration, ClassCalibration
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.evaluation.results import SOURCES
from ginigrove.runtime.files import PathLike
from ginigrove.runtime.records import from_json
from ginigrove.runtime.spelling import label_text
from ginigrove.tables.checks.overlap import Digests
from ginigrove.tables.columns.labels import Label
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.explain.diagnostics import Diagnostics, Importance
from ginigrove.workflow.inputs.options import check_decision
from ginigrove.workflow.inputs.rows import check_goal_fits
from ginigrove.workflow.model.container import Arrays, damaged, read_model_file
from ginigrove.workflow.model.decision import HeldOutData, ScoredRows, TrainingRecord
from ginigrove.workflow.model.model import Model
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Evaluation

_IMPORTANCES = ("gini", "corrected_gini", "permutation", "permutation_low", "permutation_high")
_FAR_BEYOND_A_SHARE = 1e100
_ROUNDING = 1e-9


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` or `ginigrove train` wrote. The file can run no code."""
    description, arrays = read_model_file(path)
    try:
        return _model(description, arrays, Path(path).expanduser())
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise damaged(path, str(error).split(". ")[0].rstrip(".")[:200]) from error


def as_model(saved: Model | PathLike) -> Model:
    return saved if isinstance(saved, Model) else load(saved)


def _model(description: dict[str, Any], arrays: Arrays, path: Path) -> Model:
    schema = Schema.from_dict(description["schema"])
    _check_columns(schema, description["forest"], arrays)
    classes = _classes(description["forest"]["classes"])
    forest = forest_from_state(description["forest"], arrays).set_params(n_jobs=-1)
    scale = _scale(description["calibration"], len(classes))
    record: TrainingRecord = from_json(TrainingRecord, description["training"], "training")
    _require(record.source in SOURCES and record.seed >= 0, "its training record is malformed")
    evidence = HeldOutData(
        record,
        _scored_rows(arrays, "validation", len(classes), scale),
        _scored_rows(arrays, "test", len(classes), scale) if "test.codes" in arrays else None,
        _digests(arrays["training.digests"]),
    )
    evaluation = Evaluation.from_dict(description["evaluation"])
    _check_evaluation(evaluation, evidence, classes, scale)
    predictor = Predictor(schema, forest, classes, scale, evaluation.threshold, evaluation.goal)
    insight: Diagnostics = from_json(Diagnostics, description["insight"], "insight")
    _check_importance(evaluation.importance, schema)
    _check_insight(insight, schema, classes)
    return Model(evaluation, predictor, evidence, insight, _path=path)


def _check_columns(schema: Schema, forest: dict[str, Any], arrays: Arrays) -> None:
    features = list(schema.origins)
    levels = {column.name: list(column.levels) for column in schema.used if column.levels}
    _require(forest["features"] == features, "the forest has other columns than the schema")
    _require(forest["levels"] == levels, "the forest has other levels than the schema")
    large = {f"large_integers.{features.index(c.name)}" for c in schema.used if c.large}
    stored = {name for name in arrays if name.startswith("large_integers.")}
    is_sound = stored <= large and all(arrays[name].size > 1 for name in stored)
    _require(is_sound, "the forest has other whole numbers than the schema")


def _classes(stored: Any) -> tuple[Label, ...]:
    kinds = {type(label) for label in stored}
    is_sound = isinstance(stored, list) and len(kinds) == 1 and kinds <= {str, int, float, bool}
    _require(is_sound and len(stored) > 1 and stored == sorted(stored), "its classes are malformed")
    return tuple(stored)


def _scale(stored: dict[str, Any], classes: int) -> Calibrator:
    positive, fault = stored["positive"], "its calibration does not fit its classes"
    of_classes = None if classes == 2 else ClassCalibration.from_dict(stored["of_classes"])
    _require(of_classes is None or len(of_classes.offsets) == classes, fault)
    if positive is None and classes > 2:
        return Calibrator(None, None, of_classes)
    _require(type(positive) is int and 0 <= positive < classes, fault)
    return Calibrator(positive, Calibration.from_dict(stored["of_positive"]), of_classes)


def _scored_rows(arrays: Arrays, name: str, classes: int, scale: Calibrator) -> ScoredRows:
    codes, scores = arrays[f"{name}.codes"], arrays[f"{name}.scores"]
    groups, fault = arrays.get(f"{name}.groups"), f"its {name} rows are malformed"
    _require(codes.ndim == 1 and codes.dtype.kind == "u" and len(codes), fault)
    shape = (len(codes), classes) if scale.positive is None else codes.shape
    _require(codes.max() < classes and scores.shape == shape and scores.dtype.kind == "f", fault)
    _require(np.all((scores >= 0) & (scores <= 1)), fault)
    repeats = arrays.get(f"{name}.repeats")
    for counts in (groups, repeats):
        _require(
            counts is None or (counts.shape == codes.shape and counts.dtype.kind == "u"), fault
        )
    if repeats is not None:
        is_sound = repeats.min() > 0 and repeats.sum(dtype=float) < 2**53
        _require(is_sound and groups is None and scale.positive is not None, fault)
    return ScoredRows(codes, scores, groups, repeats)


def _digests(stored: Digests) -> Digests:
    is_sound = stored.dtype == np.uint32 and stored.ndim == 1 and len(stored)
    _require(is_sound and np.all(stored[1:] >= stored[:-1]), "its row digests are malformed")
    return stored


def _check_evaluation(
    evaluation: Evaluation, evidence: HeldOutData, classes: tuple[Label, ...], scale: Calibrator
) -> None:
    record, threshold = evidence.record, evaluation.threshold
    check_decision(evaluation.goal, None, record.confidence, record.prevalence)
    check_goal_fits(evaluation.goal, record.prevalence, classes, scale.positive)
    counts = (evidence.test or evidence.validation).counts(len(classes))
    fits = evaluation.classes == dict(zip(map(str, classes), counts.tolist(), strict=True))
    if scale.positive is None:
        fits &= evaluation.positive is None and threshold is None
    else:
        fits &= evaluation.positive == classes[scale.positive]
        fits &= threshold is not None and math.isfinite(threshold)
    _require(fits and evaluation.target is not None, "its evaluation does not fit the rest")


def _check_importance(importance: Importance, schema: Schema) -> None:
    named = sorted(entry["column"] for entry in importance)
    is_sound = named == sorted(schema.required) and all(
        (type(entry[key]) is float and abs(entry[key]) < _FAR_BEYOND_A_SHARE)
        or (entry[key] is None and key != "gini")
        for entry in importance
        for key in _IMPORTANCES
    )
    _require(is_sound, "its importances do not fit its columns")


def _check_insight(insight: Diagnostics, schema: Schema, classes: tuple[Label, ...]) -> None:
    curve, names = insight.oob_curve, set(map(label_text, classes))
    is_sound = curve.metric in ("roc_auc", "balanced_accuracy") and _are_shares(curve.scores)
    _require(is_sound and all(0 < n < 2**31 for n in curve.trees), "its OOB curve is malformed")
    for each in insight.dependence:
        is_sound = each.column in schema.required and each.kind in ("number", "date", "category")
        is_sound &= bool(each.values and each.classes) and set(each.classes) <= names
        is_sound &= all(map(_are_shares, (*each.probabilities, each.missing or ())))
        _require(is_sound and np.isfinite(each.values).all(), "its dependence curves are malformed")


def _are_shares(values: tuple[float, ...]) -> bool:
    return all(0 <= value <= 1 + _ROUNDING for value in values)


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
