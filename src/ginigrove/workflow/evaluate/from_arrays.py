"""The true classes and each model's output, from arrays or from four counts."""

import re
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ginigrove.metrics.confusion import ConfusionMatrix
from ginigrove.metrics.formulas import Counts
from ginigrove.metrics.labels import encode
from ginigrove.runtime.errors import InputError
from ginigrove.runtime.text import counted, quote, quote_some
from ginigrove.workflow.evaluate.request import KINDS, EvaluationRequest
from ginigrove.workflow.inputs.alignment import aligned
from ginigrove.workflow.inputs.metadata import Metadata, MetadataColumns, calendar_periods
from ginigrove.workflow.results.scored import ScoredRows

_TRUTH = "the true classes"
_MOST_COUNT = 10**15  # Four of them still add up exactly as floats.
_COUNTS_ADVICE = "Give four whole numbers, as in tp=26,fp=14,fn=15,tn=58."


def rows_of_arrays(request: EvaluationRequest) -> dict[str, ScoredRows]:
    """Return the rows once for each array of scores or labels."""
    request = _with_aligned_arrays(request)
    truth = encode(request.data)
    rows = ScoredRows(
        truth.codes,
        None,
        request.roles.get("group"),
        metadata=_metadata_of_arrays(request, len(truth.codes)),
        classes=truth.labels,
        columns=request.classes,
        positive=request.positive,
    )
    rivals: dict[str, ScoredRows] = {}
    for kind in KINDS:
        given = getattr(request, kind)
        named = given if isinstance(given, Mapping) else {} if given is None else {kind: given}
        if twice := named.keys() & rivals.keys():
            raise InputError(f"scores= and low_scores= both name {quote_some(twice)}. Rename one.")
        rivals |= {name: replace(rows, kind=kind, scores=own) for name, own in named.items()}
    if not rivals:
        raise InputError("The dict of models is empty. Give an array for each name.")
    return rivals


def _with_aligned_arrays(request: EvaluationRequest) -> EvaluationRequest:
    """Return the request with its pandas objects aligned by index, including those in dicts."""
    names = (*KINDS, "group", "weight", "costs", "by", "time")
    fields = {name: getattr(request, name) for name in names}
    arrays = {_TRUTH: request.data}
    for name, given in fields.items():
        if isinstance(given, Mapping):
            arrays |= {f"{name}[{key!r}]": values for key, values in given.items()}
        else:
            arrays[f"{name}="] = given
    arrays = aligned(arrays, _TRUTH)
    for name, given in fields.items():
        if isinstance(given, Mapping):
            fields[name] = {key: arrays[f"{name}[{key!r}]"] for key in given}
        else:
            fields[name] = arrays[f"{name}="]
    return replace(request, **fields)


def _metadata_of_arrays(request: EvaluationRequest, rows: int) -> Metadata:
    """Read the weight, cost, `by` and time arrays in the same way as a table's columns."""
    names = request.goal_or_default.columns
    costs, by = _by_name(request.costs, names[0] if names else "cost"), _by_name(request.by, "by")
    if lacking := [name for name in names if name not in costs]:
        raise InputError(f"The goal has a cost by row. Give it as costs={{{lacking[0]!r}: array}}.")
    if unused := [name for name in costs if name not in names]:
        raise InputError(
            f"The goal does not use the costs {quote(unused[0])}. Name them in it, as in "
            f"goal='cost:fp=5,fn={unused[0]}'."
        )
    if request.weight is None and request.time is None and not costs and not by:
        return Metadata()
    import polars as pl

    from ginigrove.tables.columns.roles import read_amounts
    from ginigrove.tables.io.frames import is_category_of_numbers
    from ginigrove.tables.options import ReadOptions
    from ginigrove.tables.table import Table, numbered
    from ginigrove.workflow.inputs.arrays import as_series

    def table(values: Any, name: str, keyword: str) -> Table:
        if len(cells := as_series(values, f"array {keyword}=")) != rows:
            raise InputError(
                f"{keyword}= has {counted(len(cells), 'value')} for {rows:,} rows. Give one each."
            )
        is_category = is_category_of_numbers(getattr(values, "dtype", None))
        options = ReadOptions(category=(name,) if is_category else ())
        frame = pl.DataFrame([cells.alias(name)])
        return numbered(frame, f"{keyword}=", format="frame", options=options)

    weights = None
    if request.weight is not None:
        weights = MetadataColumns("weight").read(table(request.weight, "weight", "weight")).weights
    return Metadata(
        weights,
        {name: read_amounts(table(costs[name], name, "costs"), name, "cost") for name in names},
        {n: MetadataColumns(by=(n,)).read(table(own, n, "by")).by[n] for n, own in by.items()},
        None
        if request.time is None
        else calendar_periods(table(request.time, "time", "time"), "time"),
    )


def _by_name(given: Any, name: str) -> dict[str, Any]:
    """The arrays of a dict or a frame by name, or one array under `name`."""
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        return {str(key).strip(): given[key] for key in getattr(given, "columns", given)}
    own = getattr(given, "name", None) if name == "by" else None
    return {} if given is None else {str(own or name).strip(): given}


def rows_of_counts(request: EvaluationRequest) -> dict[str, ScoredRows]:
    """Turn four counts into scored rows, each repeated for one cell of the confusion matrix."""
    counts = np.array(_parse_counts(request.counts), np.int64)
    positive = "positive" if request.positive is None else request.positive
    other = "negative" if request.positive is None else f"not {positive}"
    classes, kept = [other, str(positive)], counts > 0
    codes, predicted = np.array([1, 0, 1, 0])[kept], np.array(classes)[[1, 1, 0, 0]][kept]
    rows = ScoredRows(codes, predicted, repeats=counts[kept], classes=classes, kind="predicted")
    return {"": replace(rows, positive=str(positive))}


def _parse_counts(given: Any) -> list[int]:
    """The counts in the order tp, fp, fn, tn, from text, a dict or a `ConfusionMatrix`."""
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
