"""A model to its file, and back with every part checked against the others."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ginigrove.evaluation.calibration import Calibration, ClassCalibration
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.evaluation.results import SOURCES
from ginigrove.forest.encoding import Encoding
from ginigrove.forest.fit.fitted import Forest
from ginigrove.forest.fit.parameters import ForestParameters
from ginigrove.forest.predict.traversal import TreePredictor
from ginigrove.forest.storage import trees_from_arrays, trees_to_arrays
from ginigrove.runtime.files import PathLike
from ginigrove.runtime.records import from_json, to_json
from ginigrove.runtime.spelling import Label, label_text
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.explain.diagnostics import Diagnostics, Importance
from ginigrove.workflow.inputs.options import check_decision, check_goal_fits
from ginigrove.workflow.model.container import Arrays, damaged, pack, read_model_file
from ginigrove.workflow.model.decision import HeldOutData, ScoredRows, TrainingRecord
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Evaluation

_IMPORTANCES = ("gini", "corrected_gini", "permutation", "permutation_low", "permutation_high")
_FAR_BEYOND_A_SHARE = 1e100
_ROUNDING = 1e-9


def model_bytes(model: ModelState) -> bytes:
    """The file that docs/model-file.md describes."""
    forest, names = model.predictor.forest, list(model.predictor.schema.origins)
    large = {f"large_integers.{n}": values for n, values in forest.encoding.large_integers.items()}
    arrays = trees_to_arrays(forest.trees) | large
    description = {
        "schema": model.predictor.schema.to_dict(),
        "forest": {
            # The thread count changes no result, and so must not change the file.
            "parameters": dict(sorted(vars(forest.parameters).items())) | {"n_jobs": None},
            "classes": list(model.predictor.classes),
            "features": names,
            "levels": {names[column]: own for column, own in forest.encoding.levels.items()},
        },
        "calibration": to_json(model.predictor.calibrator),
        "training": to_json(model.held_out.record),
        "evaluation": model.evaluation.to_dict(),
        "insight": to_json(model.diagnostics),
    }
    arrays["training.digests"] = model.held_out.digests
    arrays |= _arrays_of("validation", model.held_out.validation)
    if model.held_out.test is not None:
        arrays |= _arrays_of("test", model.held_out.test)
    return pack(description, arrays)


def _arrays_of(name: str, rows: ScoredRows) -> Arrays:
    counts = {"codes": rows.codes, "groups": rows.groups, "repeats": rows.repeats}
    return {f"{name}.scores": rows.scores} | {
        f"{name}.{part}": values.astype(np.min_scalar_type(int(values.max())))
        for part, values in counts.items()
        if values is not None
    }


def load_state(path: PathLike) -> ModelState:
    description, arrays = read_model_file(path)
    try:
        return _model(description, arrays, Path(path).expanduser())
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise damaged(path, str(error).split(". ")[0].rstrip(".")[:200]) from error


def _model(description: dict[str, Any], arrays: Arrays, path: Path) -> ModelState:
    schema = Schema.from_dict(description["schema"])
    classes = _classes(description["forest"]["classes"])
    forest = _forest(description["forest"], arrays, schema)
    calibrator = _calibrator(description["calibration"], len(classes))
    record: TrainingRecord = from_json(TrainingRecord, description["training"], "training")
    _require(record.source in SOURCES and record.seed >= 0, "its training record is malformed")
    held_out = HeldOutData(
        record,
        _scored_rows(arrays, "validation", len(classes), calibrator),
        _scored_rows(arrays, "test", len(classes), calibrator) if "test.codes" in arrays else None,
        _digests(arrays["training.digests"]),
    )
    evaluation = Evaluation.from_dict(description["evaluation"])
    _check_evaluation(evaluation, held_out, classes, calibrator)
    predictor = Predictor(
        schema, forest, classes, calibrator, evaluation.threshold, evaluation.goal
    )
    diagnostics: Diagnostics = from_json(Diagnostics, description["insight"], "insight")
    _check_importance(evaluation.importance, schema)
    _check_diagnostics(diagnostics, schema, classes)
    return ModelState(evaluation, predictor, held_out, diagnostics, path=path)


def _forest(stored: dict[str, Any], arrays: Arrays, schema: Schema) -> Forest:
    features = list(schema.origins)
    levels = {column.name: list(column.levels) for column in schema.used if column.levels}
    _require(stored["features"] == features, "the forest has other columns than the schema")
    _require(stored["levels"] == levels, "the forest has other levels than the schema")
    numbers = {name: column for column, name in enumerate(features)}
    encoding = Encoding(len(features), {numbers[n]: own for n, own in levels.items()}, {}, features)
    large = {f"large_integers.{numbers[c.name]}": numbers[c.name] for c in schema.used if c.large}
    for name, values in arrays.items():
        if name.startswith("large_integers."):
            is_sound = name in large and values.ndim == 1 and values.dtype.kind in "iu"
            is_sound = is_sound and len(values) > 1 and bool(np.all(values[1:] > values[:-1]))
            _require(is_sound, "the forest has other whole numbers than the schema")
            encoding.large_integers[large[name]] = values
    n_classes = len(stored["classes"])
    trees = trees_from_arrays(arrays, encoding.level_counts, n_classes)
    parameters = ForestParameters(**stored["parameters"] | {"n_jobs": -1})
    _require(parameters.n_estimators == trees.n_trees, "the forest has another number of trees")
    return Forest(TreePredictor(trees, n_classes), encoding, parameters)


def _classes(stored: Any) -> tuple[Label, ...]:
    kinds = {type(label) for label in stored}
    is_sound = isinstance(stored, list) and len(kinds) == 1 and kinds <= {str, int, float, bool}
    _require(is_sound and len(stored) > 1 and stored == sorted(stored), "its classes are malformed")
    return tuple(stored)


def _calibrator(stored: dict[str, Any], classes: int) -> Calibrator:
    positive, fault = stored["positive"], "its calibration does not fit its classes"
    of_classes = None if classes == 2 else ClassCalibration.from_dict(stored["of_classes"])
    _require(of_classes is None or len(of_classes.offsets) == classes, fault)
    if positive is None and classes > 2:
        return Calibrator(None, None, of_classes)
    _require(type(positive) is int and 0 <= positive < classes, fault)
    return Calibrator(positive, Calibration.from_dict(stored["of_positive"]), of_classes)


def _scored_rows(arrays: Arrays, name: str, classes: int, calibrator: Calibrator) -> ScoredRows:
    codes, scores = arrays[f"{name}.codes"], arrays[f"{name}.scores"]
    groups, fault = arrays.get(f"{name}.groups"), f"its {name} rows are malformed"
    _require(codes.ndim == 1 and codes.dtype.kind == "u" and len(codes), fault)
    shape = (len(codes), classes) if calibrator.positive is None else codes.shape
    _require(codes.max() < classes and scores.shape == shape and scores.dtype.kind == "f", fault)
    _require(np.all((scores >= 0) & (scores <= 1)), fault)
    repeats = arrays.get(f"{name}.repeats")
    for counts in (groups, repeats):
        _require(
            counts is None or (counts.shape == codes.shape and counts.dtype.kind == "u"), fault
        )
    if repeats is not None:
        is_sound = repeats.min() > 0 and repeats.sum(dtype=float) < 2**53
        _require(is_sound and groups is None and calibrator.positive is not None, fault)
    return ScoredRows(codes, scores, groups, repeats)


def _digests(stored: Any) -> Any:
    is_sound = stored.dtype == np.uint32 and stored.ndim == 1 and len(stored)
    _require(is_sound and np.all(stored[1:] >= stored[:-1]), "its row digests are malformed")
    return stored


def _check_evaluation(
    evaluation: Evaluation,
    held_out: HeldOutData,
    classes: tuple[Label, ...],
    calibrator: Calibrator,
) -> None:
    record, threshold = held_out.record, evaluation.threshold
    check_decision(evaluation.goal, None, record.confidence, record.prevalence)
    check_goal_fits(evaluation.goal, record.prevalence, classes, calibrator.positive)
    counts = (held_out.test or held_out.validation).counts(len(classes))
    fits = evaluation.classes == dict(zip(map(str, classes), counts.tolist(), strict=True))
    if calibrator.positive is None:
        fits &= evaluation.positive is None and threshold is None
    else:
        fits &= evaluation.positive == classes[calibrator.positive]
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


def _check_diagnostics(
    diagnostics: Diagnostics, schema: Schema, classes: tuple[Label, ...]
) -> None:
    curve, names = diagnostics.oob_curve, set(map(label_text, classes))
    is_sound = curve.metric in ("roc_auc", "balanced_accuracy") and _are_shares(curve.scores)
    _require(is_sound and all(0 < n < 2**31 for n in curve.trees), "its OOB curve is malformed")
    for each in diagnostics.dependence:
        is_sound = each.column in schema.required and each.kind in ("number", "date", "category")
        is_sound &= bool(each.values and each.classes) and set(each.classes) <= names
        is_sound &= all(map(_are_shares, (*each.probabilities, each.missing or ())))
        _require(is_sound and np.isfinite(each.values).all(), "its dependence curves are malformed")


def _are_shares(values: tuple[float, ...]) -> bool:
    return all(0 <= value <= 1 + _ROUNDING for value in values)


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
