"""An SQL query that is built a column at a time, in steps that each read the one before."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import quote

DIALECTS = ("sqlite", "duckdb", "postgresql")
ROW, SOURCE = "ginigrove_row", "ginigrove_cases"
_TEMPLATES = {
    "Add": "({} + {})",
    "Sub": "({} - {})",
    "Mul": "({} * {})",
    "Div": "({} / {})",
    "Greater": "({} > {})",
    "GreaterOrEqual": "({} >= {})",
    "And": "({} AND {})",
    "Log": "LN({})",
    "Floor": "FLOOR({})",
    "Round": "FLOOR({} + 0.5)",
    "Where": "CASE WHEN {} THEN {} ELSE {} END",
}
_MOST_EXPONENT = 100  # PostgreSQL raises an error where a float overflows or underflows.
_LONGEST_INLINE = 160  # A longer result becomes a column, so that no use of it repeats it.
_TERMS_AT_ONCE = 10  # A long chain of operators slows DuckDB's planner, and SQLite refuses one.
_NAME = re.compile(r"\b[a-z]+_\d+\b")


def identifier(name: str) -> str:
    return _quoted(name, '"')


def literal(value: Any) -> str:
    """Write a text, a truth value or a number, so that every database reads it exactly."""
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | np.integer):
        return str(value)
    # DuckDB reads a number with no exponent as a decimal, and can round a long one twice.
    text = repr(float(value))
    return text if len(text) < 12 or "e" in text else f"{text}e0"


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the character 0 in {quote(text)}. Remove it, and train.")
    return mark + text.replace(mark, 2 * mark) + mark


def listed(values: Iterable[Any]) -> str:
    return f"({', '.join(map(literal, values))})"


def joined(terms: Sequence[str], operator: str) -> str:
    """Join terms by + or AND, one to a line, and in brackets of a few."""
    while len(terms) > _TERMS_AT_ONCE:
        starts = range(0, len(terms), _TERMS_AT_ONCE)
        terms = [joined(terms[start : start + _TERMS_AT_ONCE], operator) for start in starts]
    return "(" + f"\n      {operator} ".join(terms) + ")"


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL", of: str = "") -> str:
    """Write the first result whose condition holds, or whose value equals `of`."""
    whens = "".join(f" WHEN {condition} THEN {result}" for condition, result in branches)
    ending = "" if otherwise == "NULL" else f" ELSE {otherwise}"
    return f"CASE{of and ' '}{of}{whens}{ending} END" if whens else otherwise


class Query:
    """The columns of a query. Each goes in the first step that has all that it reads."""

    def __init__(self) -> None:
        self._columns: dict[str, tuple[int, str, set[str]]] = {}

    def read(self, stem: str, expression: str) -> str:
        """Add a column that reads only the user's table, which is called c, and return its name."""
        self._columns[name := f"{stem}_{len(self._columns) + 1}"] = 1, expression, set()
        return name

    def column(self, stem: str, expression: str) -> str:
        """Add a column that reads earlier ones, and return its name."""
        if expression in self._columns:
            return expression
        sources = self._sources(expression)
        step = 1 + max((self._columns[name][0] for name in sources), default=1)
        self._columns[name := f"{stem}_{len(self._columns) + 1}"] = step, expression, sources
        return name

    def op(self, operator: str, *operands: Any) -> str:
        """Apply an ONNX operator. An operand that is a `str` is an expression."""
        if operator == "Gather":
            choices = ((str(place), literal(own)) for place, own in enumerate(operands[0]))
            return case(choices, of=operands[1])
        texts = [own if isinstance(own, str) else literal(own) for own in operands]
        if operator == "Exp":
            return self.exp(self.column("power", texts[0]))
        result = _TEMPLATES[operator].format(*texts)
        return result if len(result) <= _LONGEST_INLINE else self.column("value", result)

    @staticmethod
    def exp(power: str) -> str:
        most = _MOST_EXPONENT
        limits = (f"{power} > {most}", f"{most}"), (f"{power} < -{most}", f"-{most}")
        return f"EXP({case(limits, power)})"

    def _sources(self, expression: str) -> set[str]:
        # A user's text may look like a name, which only carries that column further.
        return self._columns.keys() & _NAME.findall(expression)

    def text(self, table: str, outputs: Mapping[str, str]) -> str:
        """Write the query, which gives the table's rows in order, with their `outputs`."""
        needed, steps = set().union(*map(self._sources, outputs.values())), []
        for step in range(max((self._columns[name][0] for name in needed), default=1), 0, -1):
            lines, earlier = [ROW], set[str]()
            for name in filter(needed.__contains__, self._columns):
                own, expression, sources = self._columns[name]
                lines.append(f"{expression} AS {name}" if own == step else name)
                earlier |= sources if own == step else {name}
            steps.append(lines)
            needed = earlier
        source = ".".join(map(identifier, table.split(".")))
        # Unless each step is materialized, a database would repeat a column at each use of it.
        parts = [f"{SOURCE} AS MATERIALIZED (\n  SELECT *, ROW_NUMBER() OVER () AS {ROW}"]
        previous = source
        for step, lines in enumerate(reversed(steps), 1):
            parts[-1] += f"\n  FROM {previous}\n)"
            previous = f"{SOURCE} AS c" if step == 1 else f"ginigrove_step_{step - 1}"
            parts.append(f"ginigrove_step_{step} AS MATERIALIZED (\n  SELECT\n    {_lines(lines)}")
        parts[-1] += f"\n  FROM {previous}\n)"
        # The outputs have a step of their own, where no column of the user's can hide one of ours.
        last = [f"{text} AS output_{place}" for place, text in enumerate(outputs.values())]
        parts.append(
            f"ginigrove_outputs AS (\n  SELECT\n    {_lines([ROW, *last])}\n"
            f"  FROM ginigrove_step_{len(steps)}\n)"
        )
        named = [f"o.output_{place} AS {identifier(name)}" for place, name in enumerate(outputs)]
        return (
            "WITH " + ",\n".join(parts) + f"\nSELECT\n    {_lines(['c.*', *named])}\n"
            f"FROM {SOURCE} AS c JOIN ginigrove_outputs AS o ON o.{ROW} = c.{ROW}\n"
            f"ORDER BY c.{ROW}\n"
        )


def _lines(columns: list[str]) -> str:
    return ",\n    ".join(columns)
