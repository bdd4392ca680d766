"""The user's own columns, turned into the model's matrix inside an ONNX graph."""

from collections.abc import Mapping

import numpy as np

from ginigrove.export.onnx_builder import GraphBuilder
from ginigrove.runtime.spelling import TRUTH, LevelMatcher
from ginigrove.tables.columns.schema import Column, Schema

_SECONDS_A_DAY = 86_400.0


def add_columns(graph: GraphBuilder, schema: Schema) -> tuple[str, dict[str, str]]:
    """Add an input for each column. Return the float64 matrix, and each numeric column by name."""
    features, numbers = [], {}
    for column in schema.used:
        if column.kind == "category":
            features.append(_level_numbers(graph, column, schema.missing))
        elif column.kind == "date":
            parts = _date_parts(graph, graph.input(column.name, np.float64, []))
            features += [parts[part] for part in column.parts]
        else:
            numbers[column.name] = add_numbers(graph, column.name, schema.missing)
            features.append(numbers[column.name])
    columns = [graph.op("Unsqueeze", feature, [1]) for feature in features]
    return graph.op("Concat", *columns, axis=1), numbers


def add_numbers(graph: GraphBuilder, name: str, markers: tuple[str, ...] = ()) -> str:
    """Add a float64 input, in which the user's numeric `markers` of a missing value become NaN."""
    cells = graph.input(name, np.float64, [])
    for marker in markers:
        try:
            cells = graph.op("Where", graph.op("Equal", cells, float(marker)), np.nan, cells)
        except ValueError:
            continue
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
    """Add a text input, and return its level numbers.

    A graph can only look texts up, so it holds the usual spellings that `predict` accepts.
    """
    matcher, codes = LevelMatcher(column.levels), {text: n for n, text in enumerate(column.levels)}
    texts = [*column.levels, *TRUTH, "0", "1"]
    texts += [f"{text}.0" for text in texts if text.lstrip("-").isdigit()]
    trimmed = [text.rstrip("0") for text in texts if "." in text]
    texts += [f"{text}0" if text.endswith(".") else text for text in trimmed]
    texts += [text.removesuffix(".0") for text in texts]
    texts += [case(text) for text in texts for case in (str.lower, str.upper, str.title)]
    texts += [padded for text in texts for padded in (f" {text}", f"{text} ")]
    missing = {marker.strip() + end for marker in markers for end in ("", ".0")}
    found = {
        text: matcher.match(text) for text in dict.fromkeys(texts) if text.strip() not in missing
    }
    keys = {text: codes[level] for text, level in found.items() if level is not None}
    looked_up = graph.op(
        "LabelEncoder",
        graph.input(column.name, object, []),
        domain="ai.onnx.ml",
        keys_strings=list(keys),
        values_floats=list(map(float, keys.values())),
        default_float=np.nan,
    )
    return graph.cast(looked_up, np.float64)


def _date_parts(graph: GraphBuilder, seconds: str) -> dict[str, str]:
    """Derive each part of a date from its seconds since 1970.

    The calendar follows Neri and Schneider (2022), and keeps NaN.
    """
    op = graph.op

    def divided(number: str, divisor: float) -> tuple[str, str]:
        whole = op("Floor", op("Div", number, divisor))
        return whole, op("Sub", number, op("Mul", whole, divisor))

    def linear(number: str, slope: float, offset: float) -> str:
        return op("Add", op("Mul", number, slope), offset)

    days, time_of_day = divided(seconds, _SECONDS_A_DAY)
    # Years begin in March, which puts the leap day last. 1970 is 719,468 days after the year 0.
    of_century = divided(divided(linear(days, 4.0, 4 * 719_468 + 3.0), 146_097.0)[1], 4.0)[0]
    of_year = divided(divided(linear(of_century, 4.0, 3.0), 1_461.0)[1], 4.0)[0]
    month, of_month = divided(linear(of_year, 5.0, 2.0), 153.0)
    microseconds = op("Round", op("Mul", seconds, 1e6))
    return {
        # Polars multiplies by the reciprocal too, and a date may lie exactly on a cut.
        "date": op("Mul", microseconds, 1 / (_SECONDS_A_DAY * 1e6)),
        "month": op("Add", divided(op("Add", month, 2.0), 12.0)[1], 1.0),
        "day": op("Add", divided(of_month, 5.0)[0], 1.0),
        "weekday": op("Add", divided(op("Add", days, 3.0), 7.0)[1], 1.0),
        "hour": divided(time_of_day, 3_600.0)[0],
    }
