"""The columns that stand in for a --by column, and how a model decides without them."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ginigrove.evaluation.results import Level
from ginigrove.runtime.distributions import t_tail
from ginigrove.tables.columns.drift import bins_of, column_values
from ginigrove.tables.columns.rare import FEWEST_ROWS
from ginigrove.tables.columns.schema import Column, Schema
from ginigrove.tables.names import name_key
from ginigrove.workflow.inputs.options import MOST_PROXIES, column_names
from ginigrove.workflow.results.evaluation import Evaluation
from ginigrove.workflow.results.facts import Proxies, Refit, Refits

if TYPE_CHECKING:
    import polars as pl

    from ginigrove.workflow.inputs.rows import LabelledRows

Codes = NDArray[np.integer[Any]]

_MOST_ROWS, _MOST_LEVELS, _FEWEST_IN_A_LEVEL = 50_000, 1_000, 5
_LEAST_ASSOCIATION = 0.1  # Cohen (1988) calls this a small effect.
_FALSE_ALARMS = 0.01


def find_proxies(rows: "LabelledRows", schema: Schema) -> dict[str, Proxies] | None:
    """For each --by column, find the model's columns that go with it."""
    named = {name_key(str(name)) for name in column_names(rows.options.by, "--by")}
    by = {n: own for n, own in rows.metadata.by.items() if name_key(n) in named}
    if not by:
        return None
    some = np.random.default_rng(0).permutation(len(rows.codes))
    if rows.groups is not None:  # One row of each group, since the test needs independent rows.
        some = some[np.sort(np.unique(rows.groups[some], return_index=True)[1])]
    some = some[:_MOST_ROWS]
    weights = np.ones(len(some)) if rows.metadata.weights is None else rows.metadata.weights[some]
    pairs = zip(schema.used, column_values(schema, rows.features[some]), strict=True)
    coded = {c.name: _pooled(_codes(c, cells)) for c, cells in pairs if c.kind != "text"}
    found = {}
    for column, levels in by.items():
        own, strengths = _pooled(levels.codes[some]), {}
        for name, codes in coded.items():
            strength, p_value = _association(own, codes, weights)
            is_clear = strength >= _LEAST_ASSOCIATION and p_value * len(coded) < _FALSE_ALARMS
            if is_clear and name_key(name) != name_key(column):
                strengths[name] = strength
        leading = sorted(strengths.items(), key=lambda pair: -pair[1])[:MOST_PROXIES]
        found[column] = Proxies(name_key(column) in map(name_key, schema.required), dict(leading))
    return found


def _codes(column: Column, cells: "pl.Series") -> Codes:
    """Number a category's levels, or the tenths of a number or a date. Missing is one more."""
    if column.levels:
        return cells.to_physical().cast(int).fill_null(len(column.levels)).to_numpy()
    if column.kind == "date":
        return (10 * (cells.rank("min") - 1) // len(cells)).fill_null(10).to_numpy()
    return bins_of(column, cells)


def _pooled(codes: Codes) -> Codes:
    """Number the levels from 0, with the rarest as one."""
    sizes = np.bincount(codes)
    least = max(_FEWEST_IN_A_LEVEL, np.sort(sizes)[-_MOST_LEVELS:][0])
    return np.unique(np.where(sizes[codes] >= least, codes.astype(int), -1), return_inverse=True)[1]


def _association(first: Codes, second: Codes, weights: NDArray[np.float64]) -> tuple[float, float]:
    """Return Cramér's V with Bergsma's correction (2013), and the p-value of Pearson's test."""
    shape = int(first.max()) + 1, int(second.max()) + 1
    shares = np.bincount(first * shape[1] + second, weights, math.prod(shape)).reshape(shape)
    shares = shares[shares.any(axis=1)][:, shares.any(axis=0)] / (shares.sum() or 1)
    if min(shares.shape) < 2:
        return 0.0, 1.0
    rows = weights.sum() ** 2 / (weights**2).sum()
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    contingency = float(((shares - expected) ** 2 / expected).sum())
    degrees = (len(shares) - 1) * (shares.shape[1] - 1)
    if (most := min(size - 1 - (size - 1) ** 2 / (rows - 1) for size in shares.shape)) <= 0:
        return 0.0, 1.0
    strength = math.sqrt(min(max(contingency - degrees / (rows - 1), 0) / most, 1))
    # Wilson and Hilferty's cube root of chi-squared is nearly normal.
    spread = 2 / (9 * degrees)
    z = ((rows * contingency / degrees) ** (1 / 3) - 1 + spread) / math.sqrt(spread)
    return strength, t_tail(max(z, 0.0))


def with_refits(
    evaluation: Evaluation, count: int, refit: Callable[[Collection[str]], Evaluation | None]
) -> Evaluation:
    """Add the figures without each --by column, without each of `count` proxies too, and all."""
    found = {}
    for column, proxies in (evaluation.proxies or {}).items():
        found[column] = proxies
        if not evaluation.by or column not in evaluation.by:  # The --test rows may lack it.
            continue
        own = (column,) if proxies.is_used else ()
        leading = list(proxies.columns)[:count]
        tried = dict.fromkeys([own, *((*own, name) for name in leading), (*own, *leading)])
        reference = evaluation.by[column].reference
        level = _most_unequal([e for e in evaluation.by[column].levels if e.level != reference])
        if level is None or reference is None or not any(tried):
            continue
        results = {(): evaluation} | {names: refit(names) for names in tried if names}
        models = (_refit(e, names, column, level, reference) for names, e in results.items() if e)
        refits = Refits(level, reference, evaluation.goal, evaluation.goal_metric, tuple(models))
        found[column] = replace(proxies, refits=refits if len(refits.models) > 1 else None)
    return replace(evaluation, proxies=found or None)


def _most_unequal(levels: list[Level]) -> str | None:
    """Choose the level whose flag rate is most surely far from that of the largest level."""

    def distance(level: Level) -> tuple[float, int]:
        ratio = level.metrics["flag_ratio"]
        return float(np.nanmax([ratio.low, 1 / np.maximum(ratio.high, 1e-9), 1.0])), level.rows

    common = [level for level in levels if level.rows >= FEWEST_ROWS]
    return max(common, key=distance).level if common else None


def _refit(e: Evaluation, names: tuple[str, ...], column: str, level: str, reference: str) -> Refit:
    assert e.by is not None
    figures = {each.level: each.metrics for each in e.by[column].levels}
    own, usual = figures[level], figures[reference]
    return Refit(
        names, own["flagged"], usual["flagged"], own["flag_ratio"], e.metrics[e.goal_metric]
    )
