"""A forest, its calibration and its decision as one ONNX model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.estimators.exporting import large_integers_message
from ginigrove.estimators.onnx_builder import GraphBuilder
from ginigrove.estimators.onnx_trees import add_forest
from ginigrove.metrics.calibration import PADDING, RAW_SHARE, Calibration, ClassCalibration
from ginigrove.runtime.errors import InputError


@dataclass(frozen=True)
class Cut:
    """Predict `labels[1]` where the forest's score in `column` is at least `raw_threshold`."""

    labels: Sequence[Any]
    column: int
    calibration: Calibration
    raw_threshold: float


@dataclass(frozen=True)
class ClassChoice:
    """Predict the most probable of `labels`, or the cheapest under `costs`."""

    labels: Sequence[Any]
    calibration: ClassCalibration
    costs: NDArray[np.float64] | None = None


def build_onnx(
    forest: Any, decision: Cut | ClassChoice, metadata: Mapping[str, Any], kind: type = np.float32
) -> bytes:
    """The file: `features`, rows by columns of `kind`, to `prediction` and `probability`."""
    graph = GraphBuilder()
    if forest._encoding.large_integers:
        raise InputError(large_integers_message(forest))
    cells = graph.input("features", kind, [forest.n_features_in_])
    levels = forest._encoding.level_counts()
    scores = add_forest(graph, cells, kind, forest._trees, levels, forest.n_classes_)
    if isinstance(decision, Cut):
        probability, chosen = _cut(graph, scores, decision)
    else:
        probability, chosen = _choose_class(graph, scores, decision)
    labels = np.array(decision.labels)
    if labels.dtype.kind not in "bif":
        labels = np.array([str(label) for label in decision.labels], object)
    graph.output("prediction", graph.op("Gather", labels, chosen), labels.dtype, [])
    shape = [] if isinstance(decision, Cut) else [len(labels)]
    graph.output("probability", probability, np.float64, shape)
    return graph.finish({key: json.dumps(value) for key, value in metadata.items()})


def _cut(graph: GraphBuilder, scores: str, cut: Cut) -> tuple[str, str]:
    op, fitted = graph.op, cut.calibration
    score = op("Gather", scores, cut.column, axis=1)
    low = op("Mul", op("Log", op("Add", score, PADDING)), float(fitted.a))
    high = op("Mul", op("Log", op("Sub", 1 + PADDING, score)), float(fitted.b))
    # The sigmoid is spelled out, as runtimes approximate their own.
    odds_against = op("Exp", op("Sub", op("Sub", high, low), float(fitted.c)))
    sigmoid_part = op("Div", 1 - RAW_SHARE, op("Add", odds_against, 1.0))
    probability = op("Add", sigmoid_part, op("Mul", score, RAW_SHARE))
    is_positive = op("GreaterOrEqual", score, float(cut.raw_threshold))
    return probability, graph.cast(is_positive, np.int64)


def _choose_class(graph: GraphBuilder, scores: str, choice: ClassChoice) -> tuple[str, str]:
    op, fitted = graph.op, choice.calibration
    logits = op("Mul", op("Log", op("Add", scores, PADDING)), float(fitted.power))
    probability = op("Softmax", op("Add", logits, np.array(fitted.offsets, np.float64)), axis=1)
    if choice.costs is None:
        return probability, op("ArgMax", probability, axis=1, keepdims=0)
    return probability, op("ArgMin", op("MatMul", probability, choice.costs), axis=1, keepdims=0)
