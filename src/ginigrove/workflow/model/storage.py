"""Writing a model's file, and reading it back with every part checked against the others.

It is one safetensors file, with a JSON description and a checksum of every byte.
"""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ginigrove.evaluation.calibration import Calibration, ClassCalibration
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.evaluation.results import SOURCES
from ginigrove.evaluation.settings import DecisionSettings
from ginigrove.forest.encoding import Encoding
from ginigrove.forest.storage import Arrays
from ginigrove.learners.member import require
from ginigrove.learners.storage import blend_from_arrays, blend_to_arrays
from ginigrove.report.privacy import without_cells, without_rare_levels
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.files import PathLike, user_path
from ginigrove.runtime.records import from_json, to_json
from ginigrove.runtime.spelling import Label, label_text
from ginigrove.runtime.text import printable
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.explain.diagnostics import Diagnostics
from ginigrove.workflow.explain.ranking import Importance
from ginigrove.workflow.inputs.options import DATA_HEADING, TEST_HEADING, check_fits_classes
from ginigrove.workflow.model.decision import HeldOutData, TrainingRecord
from ginigrove.workflow.model.provenance import Provenance
from ginigrove.workflow.model.state import ModelState, model_content
from ginigrove.workflow.model.stored_rows import AnonymousRows, rows_from_arrays, rows_to_arrays
from ginigrove.workflow.predict.predictor import Predictor
from ginigrove.workflow.results.evaluation import Evaluation, report_bytes
from ginigrove.workflow.results.scored import ScoredRows

FORMAT = 3
_FIRST_ANONYMOUS_FORMAT = 3
# There is only one metadata key, because safetensors writes several in an order that varies.
_KEY = "ginigrove"
_OPENING = b'{"__metadata__":{"ginigrove":'
# safetensors orders arrays by falling width and then by name, which puts this one last.
_CHECKSUM = "~sha256"
_CHECKSUM_BYTES = 32
_LENGTH_BYTES = 8

_IMPORTANCES = ("gini", "corrected_gini", "permutation", "permutation_low", "permutation_high")
_FAR_BEYOND_A_SHARE = 1e100


def model_bytes(model: ModelState) -> bytes:
    """Return the bytes of the file that docs/model-file.md describes.

    Its warnings quote no cell.
    """
    blend, names = model.predictor.blend, list(model.predictor.schema.origins)
    large = {f"large_integers.{n}": values for n, values in blend.encoding.large_integers.items()}
    held_out = model.held_out
    members, arrays = blend_to_arrays(blend)
    arrays |= large | {"training.digests": held_out.digests}
    columns = {
        "classes": list(model.predictor.classes),
        "features": names,
        "levels": {names[column]: own for column, own in blend.encoding.levels.items()},
    }
    record, evaluation = held_out.record, model.evaluation
    by = {column: without_rare_levels(own) for column, own in (evaluation.by or {}).items()}
    warnings = without_cells(evaluation.warnings)
    description = {
        "format": FORMAT,
        "schema": model.predictor.schema.to_dict(),
        **members,
        "forest": members.get("forest", {}) | columns,
        "calibration": to_json(model.predictor.calibrator),
        "training": to_json(replace(record, notices=without_cells(record.notices)))
        | held_out.settings.to_dict(),
        # The equation is worked out again from the members.
        "evaluation": replace(
            evaluation, by=by or None, warnings=warnings, equation=None
        ).to_dict(),
        "insight": to_json(model.diagnostics),
        "provenance": to_json(model.provenance),
    }
    for name, rows in {"validation": held_out.validation, "test": held_out.test}.items():
        if rows is not None:
            description[name], own = rows_to_arrays(rows)
            arrays |= {f"{name}.{part}": values for part, values in own.items()}
    return pack(description, arrays)


def model_files(model: ModelState, path: Path | None, page: Path | None) -> dict[Path, bytes]:
    """The contents of the model file and of its report, for those of the two that have a path."""
    files = {} if path is None else {path: model_bytes(model)}
    if page is not None:
        files[page] = report_bytes(model_content(replace(model, path=path or model.path)))
    return files


def load_state(path: PathLike) -> ModelState:
    return state_from_bytes(_read(path), path)


def state_from_bytes(content: bytes, path: PathLike | None = None) -> ModelState:
    """Read a model from the bytes of its file. `path` is the file that they came from, if any."""
    name = "in the pickle" if path is None else path
    description, arrays = unpack(content, name)
    try:
        return _model(description, arrays, None if path is None else user_path(path))
    except KeyError as error:
        raise _damaged(name, f"it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise _damaged(name, str(error).split(". ")[0].rstrip(".")[:200]) from error


def _model(description: dict[str, Any], arrays: Arrays, path: Path | None) -> ModelState:
    schema = Schema.from_dict(description["schema"])
    classes = _classes(description["forest"]["classes"])
    encoding = _encoding(description["forest"], arrays, schema)
    blend = blend_from_arrays(description, arrays, encoding, len(classes))
    kinds = schema.kinds
    texts = {n for n, name in enumerate(schema.origins.values()) if kinds[name] == "text"}
    require(blend.text_columns <= texts, "its words do not fit its columns")
    calibrator = _calibrator(description["calibration"], len(classes))
    record: TrainingRecord = from_json(TrainingRecord, description["training"], "training")
    require(record.source in SOURCES, "its training record is malformed")
    require(record.recalibrated in (None, "intercept", "slope"), "its training record is malformed")
    digests = arrays["training.digests"]
    is_sound = digests.dtype == np.uint32 and digests.ndim == 1 and len(digests) > 0
    require(is_sound and np.all(digests[1:] >= digests[:-1]), "its row digests are malformed")
    require(record.base_rate is None or 0 < record.base_rate < 1, "its base rate is malformed")

    def rows(name: str) -> ScoredRows:
        found = rows_from_arrays(description.get(name, {}), arrays, name, len(classes), calibrator)
        is_anonymous = description["format"] >= _FIRST_ANONYMOUS_FORMAT
        return AnonymousRows(**vars(found)) if is_anonymous else found

    test = rows("test") if "test.codes" in arrays else None
    evaluation = Evaluation.from_dict(description["evaluation"])
    held_out = HeldOutData(
        record, stored_settings(description["training"]), rows("validation"), test, digests
    )
    if description["format"] < _FIRST_ANONYMOUS_FORMAT:
        held_out = with_notices_by_table(held_out)
    predictor = Predictor(schema, blend, classes, calibrator)
    _check_evaluation(evaluation, held_out, predictor)
    diagnostics: Diagnostics = from_json(Diagnostics, description["insight"], "insight")
    names = set(map(label_text, classes))
    for curve in diagnostics.dependence:
        is_sound = curve.column in schema.required and set(curve.classes) <= names
        require(is_sound, "its dependence curves are malformed")
    stored = description.get("provenance")
    provenance = None if stored is None else from_json(Provenance, stored, "provenance")
    return ModelState(evaluation, predictor, held_out, diagnostics, (), path, provenance)


def stored_settings(training: Mapping[str, Any]) -> DecisionSettings:
    """Read the settings of the decision, which a file keeps among the facts of its training."""
    names = [name for name, _, _ in DecisionSettings.declared() if name in training]
    return DecisionSettings(**{name: training[name] for name in names})


def with_notices_by_table(held_out: HeldOutData) -> HeldOutData:
    """Move the warnings about test or later rows to those rows. Formats 1 and 2 have one list."""
    record, validation, test = held_out.record, held_out.validation, held_out.test
    later = [n for n in record.notices if n.message.startswith((TEST_HEADING, DATA_HEADING))]
    record = replace(record, notices=tuple(n for n in record.notices if n not in later))
    if test is None:
        return replace(
            held_out, record=record, validation=replace(validation, notices=tuple(later))
        )
    return replace(held_out, record=record, test=replace(test, notices=tuple(later)))


def _encoding(stored: dict[str, Any], arrays: Arrays, schema: Schema) -> Encoding:
    features = list(schema.origins)
    levels = {column.name: list(column.levels) for column in schema.used if column.levels}
    require(stored["features"] == features, "the forest has other columns than the schema")
    require(stored["levels"] == levels, "the forest has other levels than the schema")
    numbers = {name: column for column, name in enumerate(features)}
    encoding = Encoding(len(features), {numbers[n]: own for n, own in levels.items()}, {}, features)
    large = {f"large_integers.{numbers[c.name]}": numbers[c.name] for c in schema.used if c.large}
    for name, values in arrays.items():
        if name.startswith("large_integers."):
            is_sound = name in large and values.ndim == 1 and values.dtype.kind in "iu"
            is_sound = is_sound and len(values) > 1 and bool(np.all(values[1:] > values[:-1]))
            require(is_sound, "the forest has other whole numbers than the schema")
            encoding.large_integers[large[name]] = values
    return encoding


def _classes(stored: Any) -> tuple[Label, ...]:
    kinds = {type(label) for label in stored}
    is_sound = isinstance(stored, list) and len(kinds) == 1 and kinds <= {str, int, float, bool}
    is_sound = is_sound and len(stored) > 1 and stored == sorted(set(stored))
    require(is_sound, "its classes are malformed")
    return tuple(stored)


def _calibrator(stored: dict[str, Any], classes: int) -> Calibrator:
    positive, fault = stored["positive"], "its calibration does not fit its classes"
    of_classes = None if classes == 2 else ClassCalibration.from_dict(stored["of_classes"])
    require(of_classes is None or len(of_classes.offsets) == classes, fault)
    if positive is None and classes > 2:
        return Calibrator(None, None, of_classes)
    require(type(positive) is int and 0 <= positive < classes, fault)
    return Calibrator(positive, Calibration.from_dict(stored["of_positive"]), of_classes)


def _check_evaluation(evaluation: Evaluation, held_out: HeldOutData, predictor: Predictor) -> None:
    classes, calibrator = predictor.classes, predictor.calibrator
    threshold, goal = evaluation.threshold, evaluation.parsed_goal
    check_fits_classes(replace(held_out.settings, goal=goal), classes, calibrator.positive)
    counts = (held_out.test or held_out.validation).counts(len(classes))
    fits = evaluation.classes == dict(zip(map(str, classes), counts.tolist(), strict=True))
    if calibrator.positive is None:
        fits &= evaluation.positive is None and threshold is None
    else:
        fits &= evaluation.positive == classes[calibrator.positive]
        fits &= not goal.has_threshold if threshold is None else math.isfinite(threshold)
    fits &= (goal.period is None) == (evaluation.time is None)
    weights, base_rate = evaluation.class_weights, evaluation.base_rate
    fits &= weights is None or (
        weights.keys() <= evaluation.classes.keys() and min(weights.values()) >= 0
    )
    fits &= base_rate is None or 0 < base_rate < 1
    require(fits and evaluation.target is not None, "its evaluation does not fit the rest")
    importance: Importance = evaluation.importance
    named = sorted(entry["column"] for entry in importance)
    is_sound = named == sorted(predictor.schema.required) and all(
        (type(entry[key]) is float and abs(entry[key]) < _FAR_BEYOND_A_SHARE)
        or (entry[key] is None and (key != "gini" or not predictor.blend.lone_forest))
        for entry in importance
        for key in _IMPORTANCES
    )
    require(is_sound, "its importances do not fit its columns")


def pack(description: dict[str, Any], arrays: Arrays) -> bytes:
    text = json.dumps(description, allow_nan=False, separators=(",", ":"))
    room = np.arange(_CHECKSUM_BYTES, dtype=np.uint8)
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    try:
        content = safetensors.numpy.save(tensors | {_CHECKSUM: room}, {_KEY: text})
    except safetensors.SafetensorError as error:
        raise InputError(
            f"The model cannot be saved ({error}). --drop the columns with the most levels."
        ) from error
    assert content.endswith(room.tobytes())
    body = memoryview(content)[:-_CHECKSUM_BYTES]
    return b"".join([body, hashlib.sha256(body).digest()])


def _read(path: PathLike) -> bytes:
    name = printable(str(path))
    try:
        with user_path(path).open("rb") as file:
            # A table given in the model's place may be huge, so look before reading it all.
            content = file.read(_LENGTH_BYTES + len(_OPENING))
            if content[_LENGTH_BYTES:] != _OPENING:
                raise InputError(
                    f"{name} is not a ginigrove model file, or is damaged. "
                    "Name a file that `ginigrove train -o` wrote."
                )
            return content + file.read()
    except FileNotFoundError as error:
        raise InputError(f"The model {name} does not exist. Check its path.") from error
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot read {name}: {reason}. Name a model file.") from error


def unpack(content: bytes, path: PathLike) -> tuple[dict[str, Any], Arrays]:
    """The description and the arrays, once the format and the checksum have been checked."""
    try:
        length = int.from_bytes(content[:_LENGTH_BYTES], "little")
        header = json.loads(content[_LENGTH_BYTES : _LENGTH_BYTES + length])
        description = json.loads(header["__metadata__"][_KEY])
        # The format is read first, since a later one may be checked in another way.
        is_newer = description["format"] > FORMAT
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise _damaged(path, "its description cannot be read") from error
    if is_newer:
        raise InputError(
            f"{printable(str(path))} has model format {description['format']}, newer than the "
            f"format {FORMAT} that this version reads. Upgrade ginigrove."
        )
    body = memoryview(content)[:-_CHECKSUM_BYTES]
    if description["format"] < 1 or not content.endswith(hashlib.sha256(body).digest()):
        raise _damaged(path, "its checksum does not match")
    try:
        return description, safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise _damaged(path, "its arrays cannot be read") from error


def _damaged(path: PathLike, fault: str) -> InputError:
    return InputError(
        f"The model file {printable(str(path))} is damaged or cut short: {printable(fault)}. "
        "Copy it again, or train again."
    )
