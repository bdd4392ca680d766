"""A `Model` as an ONNX file, with the metadata that a caller needs to build its input."""

from typing import Any

import numpy as np

from ginigrove.export.checks import float32_message
from ginigrove.export.onnx_graph import build_onnx
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.files import PathLike, atomic_output
from ginigrove.tables.columns.durations import microseconds_in
from ginigrove.tables.columns.schema import Schema
from ginigrove.workflow.model.state import ModelState


def export_onnx(model: ModelState, output: PathLike, *, float64: bool = False) -> list[Notice]:
    """Write the file, in full or not at all, and return the warnings."""
    predictor = model.predictor
    metadata = {
        "features": _describe_features(predictor.schema),
        "target": model.evaluation.target,
        "classes": predictor.classes,
        "positive": model.evaluation.positive,
        "goal": model.evaluation.goal,
        "threshold": predictor.threshold,
    }
    kind = np.float64 if float64 else np.float32
    decision = predictor.calibrator, predictor.threshold, predictor.costs
    content = build_onnx(predictor.forest, predictor.classes, *decision, metadata, kind)
    with atomic_output(output) as draft:
        draft.write_bytes(content)
    if float64 or not (message := float32_message(predictor.forest)):
        return []
    return [Notice("float32", f"{message} Export with --float64 to avoid that.")]


def _describe_features(schema: Schema) -> list[dict[str, Any]]:
    features: list[dict[str, Any]] = []
    for column in schema.used:
        feature: dict[str, Any] = {"column": column.name, "kind": column.kind}
        if column.unit and (microseconds := microseconds_in(column.unit)):
            feature["unit_microseconds"] = microseconds
        if column.kind == "date":
            features += [feature | {"part": part} for part in column.parts]
        else:
            features.append({**feature, "levels": column.levels} if column.levels else feature)
    return features
