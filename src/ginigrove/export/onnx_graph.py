"""A forest, its calibration and its decision as one ONNX model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.calibration import PADDING, RAW_SHARE, Calibration, ClassCalibration
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.export.checks import large_integers_message
from ginigrove.export.onnx_builder import GraphBuilder
from ginigrove.export.onnx_trees import add_forest
from ginigrove.forest.fit.fitted import Forest
from ginigrove.runtime.errors import InputError


def build_onnx(
    forest: Forest,
    classes: Sequence[Any],
    calibrator: Calibrator,
    threshold: float | None,
    costs: NDArray[np.float64] | None,
    metadata: Mapping[str, Any],
    kind: type = np.float32,
) -> bytes:
    """The file that docs/export.md describes. `costs` serve if there is no positive class."""
    graph = GraphBuilder()
    if forest.encoding.large_integers:
        raise InputError(large_integers_message(forest))
    cells = graph.input("features", kind, [forest.encoding.n_columns])
    levels = forest.encoding.level_counts
    scores = add_forest(graph, cells, kind, forest.trees, levels, len(classes))

    positive, of_classes = calibrator.positive, calibrator.of_classes
    probability = by_class = None
    if positive is None:
        assert of_classes is not None
        chosen, by_class = _choose_class(graph, scores, of_classes, costs)
    else:
        assert calibrator.of_positive is not None and threshold is not None
        score = graph.op("Gather", scores, positive, axis=1)
        probability = _calibrated(graph, score, calibrator.of_positive)
        otherwise: int | str = 1 - positive
        if of_classes is not None:
            otherwise, by_class = _choose_other(graph, scores, of_classes, positive, probability)
        cut = float(calibrator.of_positive.raw_threshold(threshold))
        chosen = graph.op("Where", graph.op("GreaterOrEqual", score, cut), positive, otherwise)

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


def _calibrated(graph: GraphBuilder, score: str, fitted: Calibration) -> str:
    op = graph.op
    low = op("Mul", op("Log", op("Add", score, PADDING)), float(fitted.a))
    high = op("Mul", op("Log", op("Sub", 1 + PADDING, score)), float(fitted.b))
    # The sigmoid is spelled out, as a runtime may approximate its own.
    odds_against = op("Exp", op("Sub", op("Sub", high, low), float(fitted.c)))
    sigmoid_part = op("Div", 1 - RAW_SHARE, op("Add", odds_against, 1.0))
    return op("Add", sigmoid_part, op("Mul", score, RAW_SHARE))


def _choose_class(
    graph: GraphBuilder, scores: str, fitted: ClassCalibration, costs: Any
) -> tuple[str, str]:
    """The most probable class, or the cheapest under `costs`, and every class's probability."""
    # A model decides among classes on scores as its file keeps them, which is in float32.
    kept = graph.cast(graph.cast(scores, np.float32), np.float64)
    by_class = graph.op("Softmax", _logits(graph, kept, fitted), axis=1)
    if costs is None:
        return graph.op("ArgMax", by_class, axis=1, keepdims=0), by_class
    expected_costs = graph.op("MatMul", by_class, costs)
    return graph.op("ArgMin", expected_costs, axis=1, keepdims=0), by_class


def _choose_other(
    graph: GraphBuilder, scores: str, fitted: ClassCalibration, column: int, probability: str
) -> tuple[str, str]:
    """The other classes share out what the positive one leaves."""
    op, is_positive = graph.op, np.arange(len(fitted.offsets)) == column
    logits = op("Add", _logits(graph, scores, fitted), np.where(is_positive, -1e30, 0))
    shares, own = op("Softmax", logits, axis=1), op("Unsqueeze", probability, [1])
    by_class = op("Where", is_positive, own, op("Mul", shares, op("Sub", 1.0, own)))
    return op("ArgMax", shares, axis=1, keepdims=0), by_class


def _logits(graph: GraphBuilder, scores: str, fitted: ClassCalibration) -> str:
    logs = graph.op("Log", graph.op("Add", scores, PADDING))
    offsets = np.array(fitted.offsets, np.float64)
    return graph.op("Add", graph.op("Mul", logs, float(fitted.power)), offsets)
