"""A `Model` as an SQL query, or as an ONNX file with the metadata that a caller needs."""

from pathlib import Path
from typing import Any

import numpy as np

from ginigrove.export.checks import float32_message
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import PathLike, export_kind, output_path, write_files
from ginigrove.runtime.text import quote_some
from ginigrove.tables.columns.durations import microseconds_in
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.model.state import ModelState
from ginigrove.workflow.predict.predictor import Predictor


def export_model(
    model: ModelState,
    path: PathLike,
    *,
    inputs: str = "matrix",
    float64: bool = False,
    table: str | None = None,
    dialect: str | None = None,
) -> list[Notice]:
    """Write the kind of file that `path` names, in full or not at all, and return the warnings."""
    predictor, sources = model.predictor, (*model.inputs, *filter(None, [model.path]))
    output, is_sql = (
        output_path(path, sources, export_kind(path)),
        export_kind(path) == "an SQL file",
    )
    if texts := [column.name for column in predictor.schema.used if column.kind == "text"]:
        raise InputError(
            f"{'SQL' if is_sql else 'An ONNX graph'} cannot read the free text of "
            f"{quote_some(texts)} as the model does. Train without --text to export, or use "
            "`predict`."
        )
    if not is_sql:
        if (table, dialect) != (None, None):
            raise InputError("--table and --dialect are for SQL. Name a file that ends in .sql.")
        return _export_onnx(model, output, inputs, float64)
    if inputs != "matrix" or float64:
        raise InputError("--inputs and --float64 are for ONNX. SQL always reads the raw columns.")
    from ginigrove.export.sql_model import build_sql

    parts = predictor.blend, predictor.classes, predictor.calibrator, predictor.rule
    table = "cases" if table is None else table
    query = build_sql(*parts, predictor.schema, predictor.cost_columns, table, dialect)
    write_files({output: query.encode()})
    return []


def _export_onnx(model: ModelState, output: Path, inputs: str, float64: bool) -> list[Notice]:
    from ginigrove.export.onnx_graph import build_onnx  # SQL needs no onnx package.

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
    write_files({output: content})
    if form is not np.float32 or not (message := float32_message(predictor.blend)):
        return []
    return [Notice(Code.FLOAT32, f"{message} Export with --float64 to avoid that.")]


def _check_exportable(predictor: Predictor, inputs: str) -> None:
    if inputs not in ("matrix", "columns"):
        raise InputError(f"--inputs cannot be {inputs!r}. Choose 'matrix' or 'columns'.")
    if predictor.rule.budget is not None:
        raise InputError(
            f"Under the goal {predictor.rule.goal}, a row's decision depends on the whole table, "
            "which an ONNX graph does not see. Give the model a threshold first, as with "
            "`ginigrove decide MODEL --goal top:5%`, or export SQL."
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
