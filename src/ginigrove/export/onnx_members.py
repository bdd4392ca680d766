"""A model's raw scores, from its members' log odds, as part of an ONNX graph."""

import numpy as np
from numpy.typing import NDArray

from ginigrove.export.onnx_builder import GraphBuilder
from ginigrove.export.onnx_trees import add_forest, level_rows
from ginigrove.learners.blend import Blend
from ginigrove.learners.boosted import BoostedMember
from ginigrove.learners.forest import SHARE_OFFSET, ForestMember
from ginigrove.learners.logistic import LogisticMember
from ginigrove.learners.member import Member


def add_scores(graph: GraphBuilder, cells: str, kind: type, blend: Blend) -> str:
    """Add the raw scores of `Blend.scores`, as rows by classes. `cells` have the type `kind`."""
    op, levels = graph.op, blend.encoding.level_counts
    if blend.lone_forest:
        return add_forest(
            graph, cells, kind, blend.lone_forest.forest.trees, levels, blend.n_classes
        )
    terms = (_log_odds(graph, cells, kind, member, levels) for member in blend.members)
    weighted = [op("Mul", term, float(w)) for term, w in zip(terms, blend.weights, strict=True)]
    total = op("Add", op("Sum", *weighted), np.array(blend.intercept, np.float64))
    if blend.n_classes == 2:
        total = op("Mul", total, [0.0, 1.0])
    return op("Softmax", total, axis=1)


def _log_odds(
    graph: GraphBuilder, cells: str, kind: type, member: Member, levels: NDArray[np.int64]
) -> str:
    """The member's log odds, as rows by outputs."""
    op = graph.op
    if isinstance(member, LogisticMember):
        return _logistic(graph, graph.cast(cells, np.float64), member, levels)
    if isinstance(member, BoostedMember):
        n_outputs = len(member.offsets)
        shares = add_forest(graph, cells, kind, member.trees, levels, n_outputs + 1)
        own = op("Gather", shares, np.arange(n_outputs), axis=1)
        missing = _missing_terms(graph, graph.cast(cells, np.float64), member.missing, levels)
        return op("Add", op("Sum", op("Mul", own, float(member.scale)), *missing), member.offsets)
    assert isinstance(member, ForestMember)
    shares = add_forest(graph, cells, kind, member.forest.trees, levels, member.n_classes)
    if member.n_classes > 2:
        return op("Log", op("Add", shares, SHARE_OFFSET))
    share = op("Gather", shares, [1], axis=1)
    return op("Log", op("Div", op("Add", share, SHARE_OFFSET), op("Sub", 1 + SHARE_OFFSET, share)))


def _missing_terms(
    graph: GraphBuilder, cells: str, missing: NDArray[np.float64], levels: NDArray[np.int64]
) -> list[str]:
    """Add the terms for missing categories and numbers. `missing` is columns by outputs."""
    op, terms = graph.op, []
    if levels.any():
        is_missing = op("Equal", level_rows(graph, cells, levels), int(levels.sum()))
        terms.append(op("MatMul", graph.cast(is_missing, np.float64), missing[levels > 0]))
    if len(columns := np.flatnonzero(levels == 0)):
        numbers = op("Gather", cells, columns, axis=1)
        is_missing = op("Not", op("Equal", numbers, numbers))
        terms.append(op("MatMul", graph.cast(is_missing, np.float64), missing[columns]))
    return terms


def _logistic(
    graph: GraphBuilder, cells: str, member: LogisticMember, levels: NDArray[np.int64]
) -> str:
    """Add the logistic member's log odds.

    A level's term is looked up. A number's term is that of its first knot, plus a rise for each
    stretch between knots.
    """
    op, terms = graph.op, _missing_terms(graph, cells, member.missing, levels)
    owners = np.repeat(np.arange(len(levels)), np.diff(member.first))
    if levels.any():
        rows = level_rows(graph, cells, levels)
        # Whatever is no level has the last row, and takes the term for missing cells alone.
        table = np.pad(member.values[levels[owners] > 0], ((0, 1), (0, 0)))
        terms.append(op("ReduceSum", op("Gather", table, rows), [1], keepdims=0))
    if len(columns := np.flatnonzero(levels == 0)):
        numbers = op("Gather", cells, columns, axis=1)
        is_present = graph.cast(op("Equal", numbers, numbers), np.float64)
        terms.append(op("MatMul", is_present, member.values[member.first[columns]]))
    if len(starts := np.flatnonzero((owners[1:] == owners[:-1]) & (levels[owners[1:]] == 0))):
        low, high = member.knots[starts], member.knots[starts + 1]
        along = op("Div", op("Sub", op("Gather", cells, owners[starts], axis=1), low), high - low)
        along = op("Where", op("Greater", along, 0.0), op("Min", along, 1.0), 0.0)  # NaN gives 0.
        terms.append(op("MatMul", along, member.values[starts + 1] - member.values[starts]))
    return op("Add", op("Sum", *terms), member.intercept)
