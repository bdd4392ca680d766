"""A `Model` as an ONNX file, with the metadata that a caller needs to build its input."""

from typing import Any

import numpy as np

from ginigrove.export.checks import float32_message
from ginigrove.export.onnx_graph import build_onnx
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import PathLike, atomic_output
from ginigrove.runtime.text import quote_some
from ginigrove.tables.columns.durations import microseconds_in
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.predict.predictor import Predictor


def export_onnx(
    model: ModelState, output: PathLike, *, inputs: str = "matrix", float64: bool = False
) -> list[Notice]:
    """Write the file, in full or not at all, and return the warnings."""
    predictor, schema, rule = model.predictor, model.predictor.schema, model.predictor.rule
    _check_exportable(predictor, inputs)
    metadata = {
        "features": _describe_features(schema, in_parts=inputs == "matrix"),
        "target": model.evaluation.target,
        "classes": predictor.classes,
        "positive": model.evaluation.positive,
        "goal": model.evaluation.goal,
        "threshold": rule.threshold,
        "inputs": inputs,
        "cost_columns": list(dict.fromkeys(predictor.cost_columns.values())),
    }
    form = schema if inputs == "columns" else np.float64 if float64 else np.float32
    decision = predictor.classes, predictor.calibrator, rule
    content = build_onnx(predictor.blend, *decision, metadata, form, predictor.cost_columns)
    with atomic_output(output) as draft:
        draft.write_bytes(content)
    if form is not np.float32 or not (message := float32_message(predictor.blend)):
        return []
    return [Notice(Code.FLOAT32, f"{message} Export with --float64 to avoid that.")]


def _check_exportable(predictor: Predictor, inputs: str) -> None:
    if inputs not in ("matrix", "columns"):
        raise InputError(f"--inputs cannot be {inputs!r}. Choose 'matrix' or 'columns'.")
    if texts := [column.name for column in predictor.schema.used if column.kind == "text"]:
        raise InputError(
            f"An ONNX graph cannot read the free text of {quote_some(texts)} as the model does. "
            "Train without --text to export, or use `predict`."
        )
    if predictor.rule.budget is not None:
        raise InputError(
            f"Under the goal {predictor.rule.goal}, a row's decision depends on the whole table, "
            "which an ONNX graph does not see. Give the model a threshold first, as with "
            "`ginigrove decide MODEL --goal top:5%`, or use `predict`."
        )


def _describe_features(schema: Schema, in_parts: bool) -> list[dict[str, Any]]:
    features: list[dict[str, Any]] = []
    for column in schema.used:
        feature: dict[str, Any] = {"column": column.name, "kind": column.kind}
        if column.unit and (microseconds := microseconds_in(column.unit)):
            feature["unit_microseconds"] = microseconds
        if column.kind == "date" and in_parts:
            features += [feature | {"part": part} for part in column.parts]
        else:
            features.append({**feature, "levels": column.levels} if column.levels else feature)
    return features
