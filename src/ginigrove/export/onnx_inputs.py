"""The user's own columns, turned into the model's matrix inside an ONNX graph."""

from collections.abc import Mapping

import numpy as np

from ginigrove.export.formulas import date_parts, level_spellings
from ginigrove.export.onnx_builder import GraphBuilder
from ginigrove.tables.columns.schema import Column, Schema


def add_columns(graph: GraphBuilder, schema: Schema) -> tuple[str, dict[str, str]]:
    """Add an input for each column. Return the float64 matrix, and each numeric column by name."""
    features, numbers = [], {}
    for column in schema.used:
        if column.kind == "category":
            features.append(_level_numbers(graph, column, schema.missing))
        elif column.kind == "date":
            parts = date_parts(graph.op, graph.input(column.name, np.float64, []))
            features += [parts[part] for part in column.parts]
        else:
            numbers[column.name] = add_numbers(graph, column.name, schema.missing_numbers)
            features.append(numbers[column.name])
    columns = [graph.op("Unsqueeze", feature, [1]) for feature in features]
    return graph.op("Concat", *columns, axis=1), numbers


def add_numbers(graph: GraphBuilder, name: str, markers: tuple[float, ...] = ()) -> str:
    """Add a float64 input, in which the user's numeric `markers` of a missing value become NaN."""
    cells = graph.input(name, np.float64, [])
    for marker in markers:
        cells = graph.op("Where", graph.op("Equal", cells, marker), np.nan, cells)
    return cells


def checked_costs(graph: GraphBuilder, costs: Mapping[str, str]) -> dict[str, str]:
    """Pass the costs on, but fail the run at a missing or negative one, as `predict` does."""
    op, checked = graph.op, {}
    for name, cells in costs.items():
        is_sound = op("And", op("GreaterOrEqual", cells, 0.0), op("Less", cells, np.inf))
        # A graph cannot raise, but a runtime names the node whose index is out of range.
        fault = f"Give every row a cost of 0 or more in '{name}'"
        zeros = op("Gather", [0.0], op("Where", is_sound, 0, 1), name=fault)
        checked[name] = op("Add", cells, zeros)
    return checked


def _level_numbers(graph: GraphBuilder, column: Column, markers: tuple[str, ...]) -> str:
    """Add a text input, and return its level numbers."""
    keys = level_spellings(column, markers)
    looked_up = graph.op(
        "LabelEncoder",
        graph.input(column.name, object, []),
        domain="ai.onnx.ml",
        keys_strings=list(keys),
        values_floats=list(map(float, keys.values())),
        default_float=np.nan,
    )
    return graph.cast(looked_up, np.float64)
