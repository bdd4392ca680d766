"""A forest, its calibration and its decision as one ONNX model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.calibration import PADDING, RAW_SHARE, Calibration, ClassCalibration
from ginigrove.export.checks import large_integers_message
from ginigrove.export.onnx_builder import GraphBuilder
from ginigrove.export.onnx_trees import add_forest
from ginigrove.forest.fit.fitted import Forest
from ginigrove.runtime.errors import InputError


@dataclass(frozen=True)
class Threshold:
    """Predict the class in `column` where its raw score is at least `raw_threshold`."""

    column: int
    calibration: Calibration
    raw_threshold: float


@dataclass(frozen=True)
class ClassChoice:
    """Among more than two classes, predict the most probable, or the cheapest under `costs`."""

    calibration: ClassCalibration
    costs: NDArray[np.float64] | None = None


def build_onnx(
    forest: Forest,
    classes: Sequence[Any],
    cut: Threshold | None,
    choice: ClassChoice | None,
    metadata: Mapping[str, Any],
    kind: type = np.float32,
) -> bytes:
    """The file that docs/export.md describes. Given both, `choice` takes the rows `cut` leaves."""
    graph = GraphBuilder()
    if forest.encoding.large_integers:
        raise InputError(large_integers_message(forest))
    cells = graph.input("features", kind, [forest.encoding.n_columns])
    levels = forest.encoding.level_counts
    scores = add_forest(graph, cells, kind, forest.trees, levels, len(classes))

    probability = by_class = None
    if cut is None:
        assert choice is not None
        chosen, by_class = _choose_class(graph, scores, choice)
    else:
        is_flagged, probability = _cut(graph, scores, cut)
        otherwise: int | str = 1 - cut.column
        if choice is not None:
            otherwise, by_class = _choose_other(graph, scores, choice, cut.column, probability)
        chosen = graph.op("Where", is_flagged, cut.column, otherwise)

    labels = _label_array(classes)
    graph.output("prediction", graph.op("Gather", labels, chosen), labels.dtype, [])
    if probability is not None:
        graph.output("probability", probability, np.float64, [])
    if by_class is not None:
        graph.output("probabilities", by_class, np.float64, [len(labels)])
    return graph.finish({key: json.dumps(value) for key, value in metadata.items()})


def _label_array(labels: Sequence[Any]) -> NDArray[Any]:
    array = np.array(labels)
    return array if array.dtype.kind in "biuf" else np.array([*map(str, labels)], object)


def _cut(graph: GraphBuilder, scores: str, cut: Threshold) -> tuple[str, str]:
    op, fitted = graph.op, cut.calibration
    score = op("Gather", scores, cut.column, axis=1)
    low = op("Mul", op("Log", op("Add", score, PADDING)), float(fitted.a))
    high = op("Mul", op("Log", op("Sub", 1 + PADDING, score)), float(fitted.b))
    # The sigmoid is spelled out, as a runtime may approximate its own.
    odds_against = op("Exp", op("Sub", op("Sub", high, low), float(fitted.c)))
    sigmoid_part = op("Div", 1 - RAW_SHARE, op("Add", odds_against, 1.0))
    probability = op("Add", sigmoid_part, op("Mul", score, RAW_SHARE))
    return op("GreaterOrEqual", score, float(cut.raw_threshold)), probability


def _choose_class(graph: GraphBuilder, scores: str, choice: ClassChoice) -> tuple[str, str]:
    # A model decides among classes on scores as its file keeps them, which is in float32.
    kept = graph.cast(graph.cast(scores, np.float32), np.float64)
    by_class = graph.op("Softmax", _logits(graph, kept, choice.calibration), axis=1)
    if choice.costs is None:
        return graph.op("ArgMax", by_class, axis=1, keepdims=0), by_class
    expected_costs = graph.op("MatMul", by_class, choice.costs)
    return graph.op("ArgMin", expected_costs, axis=1, keepdims=0), by_class


def _choose_other(
    graph: GraphBuilder, scores: str, choice: ClassChoice, column: int, probability: str
) -> tuple[str, str]:
    """The other classes share out what the positive one leaves."""
    op, is_positive = graph.op, np.arange(len(choice.calibration.offsets)) == column
    logits = op("Add", _logits(graph, scores, choice.calibration), np.where(is_positive, -1e30, 0))
    shares, own = op("Softmax", logits, axis=1), op("Unsqueeze", probability, [1])
    by_class = op("Where", is_positive, own, op("Mul", shares, op("Sub", 1.0, own)))
    return op("ArgMax", shares, axis=1, keepdims=0), by_class


def _logits(graph: GraphBuilder, scores: str, fitted: ClassCalibration) -> str:
    logs = graph.op("Log", graph.op("Add", scores, PADDING))
    offsets = np.array(fitted.offsets, np.float64)
    return graph.op("Add", graph.op("Mul", logs, float(fitted.power)), offsets)
