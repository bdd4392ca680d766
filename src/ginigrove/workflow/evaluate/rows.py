"""What `evaluate` judges: the true classes and each model's output, from arrays or four counts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from ginigrove.evaluation.goals import parse_goal
from ginigrove.evaluation.rule import DecisionRule
from ginigrove.metrics.confusion import ConfusionMatrix
from ginigrove.metrics.formulas import Counts
from ginigrove.metrics.inputs import Array
from ginigrove.metrics.labels import encode
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.workflow.evaluate.request import EvaluationRequest
from ginigrove.workflow.inputs.metadata import Metadata, MetadataColumns

Kind = Literal["scores", "low_scores", "predicted", "model"]
KINDS: tuple[Kind, ...] = ("scores", "low_scores", "predicted")

_MOST_COUNT = 10**15  # Four of them still add up exactly as floats.
_COUNTS_ADVICE = "Give four whole numbers, as in tp=26,fp=14,fn=15,tn=58."


class Output(NamedTuple):
    """What one model gives for the labelled rows: scores or, if `kind` says so, labels."""

    kind: Kind
    values: Any
    rule: DecisionRule | None = None
    """The model's own, if it is to be judged by that."""
    unlabelled: Any = None
    """The same for the rows that have no label, where it is known."""
    usually_flagged: float | None = None
    """The share of rows that a saved model flagged in its own evaluation."""
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True, eq=False)
class JudgedRows:
    truth: Any
    outputs: dict[str, Output]
    classes: Sequence[Any] | None
    positive: Any
    groups: Any = None
    metadata: Metadata = field(default_factory=Metadata)
    repeats: Array | None = None
    """The number of rows that each item stands for."""
    base_rate: float | None = None
    """The share of positives that a saved model's probabilities were calibrated to."""
    target: str | None = None
    reading: str | None = None
    unlabelled: int = 0
    note: str = ""
    """A sentence on how they were drawn or merged."""
    notices: tuple[Notice, ...] = ()


def rows_of_arrays(request: EvaluationRequest) -> JudgedRows:
    outputs: dict[str, Output] = {}
    for kind in KINDS:
        given = getattr(request, kind)
        named = given if isinstance(given, Mapping) else {} if given is None else {kind: given}
        if twice := named.keys() & outputs.keys():
            raise InputError(f"scores= and low_scores= both name {quote_some(twice)}. Rename one.")
        outputs |= {name: Output(kind, values) for name, values in named.items()}
    if not outputs:
        raise InputError("The dict of models is empty. Give an array for each name.")
    metadata = _metadata_of_arrays(request)
    return JudgedRows(
        request.data, outputs, request.classes, request.positive, request.group, metadata
    )


def _metadata_of_arrays(request: EvaluationRequest) -> Metadata:
    """Each array is read as a table's column would be."""
    names = () if request.goal is None else parse_goal(request.goal).columns
    costs, by = _by_name(request.costs, names[0] if names else "cost"), _by_name(request.by, "by")
    if lacking := [name for name in names if name not in costs]:
        raise InputError(f"The goal has a cost by row. Give it as costs={{{lacking[0]!r}: array}}.")
    if unused := [name for name in costs if name not in names]:
        raise InputError(
            f"The goal does not use the costs {quote(unused[0])}. Name them in it, as in "
            f"goal='cost:fp=5,fn={unused[0]}'."
        )
    if request.weight is None and not costs and not by:
        return Metadata()
    import polars as pl

    from ginigrove.tables.columns.roles import read_amounts
    from ginigrove.tables.table import Table, numbered
    from ginigrove.workflow.inputs.arrays import as_series

    rows = len(encode(request.data).codes)

    def table(values: Any, name: str, keyword: str) -> Table:
        if len(cells := as_series(values, f"array {keyword}=")) != rows:
            raise InputError(
                f"{keyword}= has {counted(len(cells), 'value')} for {rows:,} rows. Give one each."
            )
        return numbered(pl.DataFrame([cells.alias(name)]), f"{keyword}=", format="frame")

    weights = None
    if request.weight is not None:
        weights = MetadataColumns("weight").read(table(request.weight, "weight", "weight")).weights
    return Metadata(
        weights,
        {name: read_amounts(table(costs[name], name, "costs"), name, "cost") for name in names},
        {n: MetadataColumns(by=(n,)).read(table(own, n, "by")).by[n] for n, own in by.items()},
    )


def _by_name(given: Any, name: str) -> dict[str, Any]:
    """From a dict, a frame or one array. `name` is for that array."""
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        return {str(key).strip(): given[key] for key in getattr(given, "columns", given)}
    own = getattr(given, "name", None) if name == "by" else None
    return {} if given is None else {str(own or name).strip(): given}


def rows_of_counts(request: EvaluationRequest) -> JudgedRows:
    """Four items, each standing for the rows of one cell."""
    counts = np.array(_parse_counts(request.counts), np.int64)
    positive = "positive" if request.positive is None else request.positive
    other = "negative" if request.positive is None else f"not {positive}"
    classes, kept = np.array([other, str(positive)]), counts > 0
    truth, predicted = classes[[1, 0, 1, 0]][kept], classes[[1, 1, 0, 0]][kept]
    outputs = {"": Output("predicted", predicted)}
    return JudgedRows(truth, outputs, classes.tolist(), str(positive), repeats=counts[kept])


def _parse_counts(given: Any) -> list[int]:
    """In the order tp, fp, fn, tn, from text, a dict or a `ConfusionMatrix`."""
    # 1.000 is no match, since it may mean a thousand.
    entry = r"([a-z]+)\s*[=:]\s*(\d{1,3}(?:,\d{3})+|\d{1,30}(?:\.\d\d?)?(?:e\+?\d{1,2})?)"
    pairs: list[tuple[str, Any]] = []
    if isinstance(given, ConfusionMatrix | Mapping):
        named = given if isinstance(given, Mapping) else vars(given)
        pairs = [(str(name).lower(), count) for name, count in named.items()]
    elif isinstance(given, str) and not re.sub(entry, "", given.lower()).strip(",; "):
        pairs = [(name, float(n.replace(",", ""))) for name, n in re.findall(entry, given.lower())]
    if sorted(name for name, _ in pairs) != sorted(Counts._fields):
        raise InputError(f"--counts is {quote(given)}. {_COUNTS_ADVICE}")
    for name, count in pairs:
        if not isinstance(count, Real) or not 0 <= float(count) <= _MOST_COUNT or count % 1:
            raise InputError(f"--counts has {name}={count}. {_COUNTS_ADVICE} The limit is 1e15.")
    if not any(count for _, count in pairs):
        raise InputError(f"Every count is 0. {_COUNTS_ADVICE}")
    return [int(dict(pairs)[name]) for name in Counts._fields]
