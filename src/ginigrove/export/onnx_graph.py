"""A model's scores, calibration and decision as one ONNX model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.calibration import PADDING, ClassCalibration
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.export.checks import large_integers_message
from ginigrove.export.formulas import ROUNDING, calibrated, flag
from ginigrove.export.onnx_builder import GraphBuilder
from ginigrove.export.onnx_inputs import add_columns, add_numbers, checked_costs
from ginigrove.export.onnx_members import add_scores
from ginigrove.learners.blend import Blend
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote
from ginigrove.tables.columns.schema import Schema


def build_onnx(
    blend: Blend,
    classes: Sequence[Any],
    calibrator: Calibrator,
    rule: DecisionRule,
    metadata: Mapping[str, Any],
    inputs: type | Schema = np.float32,
    cost_inputs: Mapping[str, str] | None = None,
) -> bytes:
    """Return the bytes of the ONNX file that docs/export.md describes.

    `inputs` is the type of a matrix, or a schema for an input a column. `cost_inputs` names the
    input for each of the rule's cost columns.
    """
    if blend.encoding.large_integers:
        raise InputError(large_integers_message(blend))
    graph, cells, costs = _begin(inputs, blend.encoding.n_columns, cost_inputs or {})
    scores = add_scores(graph, cells, np.float64 if isinstance(inputs, Schema) else inputs, blend)

    op, positive, of_classes = graph.op, calibrator.positive, calibrator.of_classes
    probability = by_class = None
    if positive is None:
        assert of_classes is not None
        chosen, by_class = _choose_class(graph, scores, of_classes, rule.class_costs)
        own = op("GatherElements", by_class, op("Unsqueeze", chosen, [1]), axis=1)
        confidence = op("Squeeze", own, [1])
        others: dict[str, tuple[str, type]] = {}
    else:
        assert calibrator.of_positive is not None
        score = op("Gather", scores, positive, axis=1)
        probability = calibrated(op, score, calibrator.of_positive)
        otherwise: int | str = 1 - positive
        if of_classes is not None:
            otherwise, by_class = _choose_other(graph, scores, of_classes, positive, probability)
        flagged, confidence, others = flag(
            op, score, probability, calibrator.of_positive, rule, costs
        )
        chosen = op("Where", flagged, positive, otherwise)
    if rule.abstain_threshold is not None:
        undecided = op("Less", confidence, rule.abstain_threshold - ROUNDING)
        others |= {"confidence": (confidence, np.float64), "undecided": (undecided, bool)}

    labels = _label_array(classes)
    graph.output("prediction", op("Gather", labels, chosen), labels.dtype, [])
    if probability is not None:
        graph.output("probability", probability, np.float64, [])
    if by_class is not None:
        graph.output("probabilities", by_class, np.float64, [len(labels)])
    for name, (value, kind) in others.items():
        graph.output(name, value, kind, [])
    return graph.finish({key: json.dumps(value) for key, value in metadata.items()})


def _begin(
    inputs: type | Schema, width: int, cost_inputs: Mapping[str, str]
) -> tuple[GraphBuilder, str, dict[str, str]]:
    """Start a graph with its inputs. Return it, its matrix, and the rule's cost columns."""
    names = inputs.required if isinstance(inputs, Schema) else ["features"]
    graph = GraphBuilder([*names, *cost_inputs.values()])
    if isinstance(inputs, Schema):
        (cells, numbers), markers = add_columns(graph, inputs), inputs.missing_numbers
    else:
        cells, numbers, markers = graph.input("features", inputs, [width]), {}, ()
    for name in cost_inputs.values():
        if name in names and name not in numbers:
            raise InputError(
                f"The cost column {quote(name)} must be an input of numbers, but another input has "
                "its name. Copy it to a column of another name, and give that in the goal."
            )
        numbers[name] = numbers.get(name) or add_numbers(graph, name, markers)
    costs = checked_costs(graph, {name: numbers[name] for name in cost_inputs.values()})
    return graph, cells, {column: costs[name] for column, name in cost_inputs.items()}


def _label_array(labels: Sequence[Any]) -> NDArray[Any]:
    array = np.array(labels)
    return array if array.dtype.kind in "biuf" else np.array([*map(str, labels)], object)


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
    """Return the best class other than the positive one, and every class's probability."""
    op, is_positive = graph.op, np.arange(len(fitted.offsets)) == column
    logits = op("Add", _logits(graph, scores, fitted), np.where(is_positive, -1e30, 0))
    shares, own = op("Softmax", logits, axis=1), op("Unsqueeze", probability, [1])
    by_class = op("Where", is_positive, own, op("Mul", shares, op("Sub", 1.0, own)))
    return op("ArgMax", shares, axis=1, keepdims=0), by_class


def _logits(graph: GraphBuilder, scores: str, fitted: ClassCalibration) -> str:
    logs = graph.op("Log", graph.op("Add", scores, PADDING))
    offsets = np.array(fitted.offsets, np.float64)
    return graph.op("Add", graph.op("Mul", logs, float(fitted.power)), offsets)
