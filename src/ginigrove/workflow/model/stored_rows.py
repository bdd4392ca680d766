"""The rows behind a model's figures as it keeps them, and as the arrays of its file."""

from typing import Any

import msgspec
import numpy as np

from ginigrove.evaluation.budgets import RowPeriods
from ginigrove.evaluation.calibrator import Calibrator
from ginigrove.forest.storage import Arrays
from ginigrove.learners.member import require
from ginigrove.report.privacy import without_cells
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.records import to_json
from ginigrove.tables.columns.rare import RARE_LEVELS, rare_subgroups
from ginigrove.workflow.inputs.metadata import Levels, Metadata
from ginigrove.workflow.results.anonymous import rounded_amounts, shuffled_order
from ginigrove.workflow.results.scored import ScoredRows


class AnonymousRows(ScoredRows):
    """Scored rows that are out of table order, with no rare amount and no rare `--by` level."""


def anonymous(rows: ScoredRows) -> AnonymousRows:
    """Shuffle the rows and blur their rare values for storage. Their given order has no effect."""
    if isinstance(rows, AnonymousRows):
        return rows
    given = rows.metadata
    weights = None if given.weights is None else rounded_amounts(given.weights, rows.groups)
    costs = {name: rounded_amounts(own, rows.groups) for name, own in given.cost_columns.items()}
    by = {column: _pooled(levels) for column, levels in given.by.items()}
    values = [rows.codes, rows.scores, rows.repeats, weights, *costs.values()]
    values += [each.codes for each in by.values()]
    if (periods := given.periods) is not None:
        # Numbered as groups are, the periods show which rows share a budget, but not their dates.
        numbers: Any = {k: shuffled_order(values, own)[1] for k, own in periods.numbers.items()}
        periods, values = periods._replace(numbers=numbers), [*values, *numbers.values()]
    order, groups = shuffled_order(values, rows.groups)
    return AnonymousRows(
        codes=rows.codes[order],
        scores=rows.scores[order],
        groups=None if groups is None else groups[order],
        repeats=None if rows.repeats is None else rows.repeats[order],
        metadata=Metadata(weights, costs, by, periods).take(order),
        notices=rows.notices,
    )


def _pooled(levels: Levels) -> Levels:
    """Return the same rows' levels, with all the rare ones pooled into one that comes last."""
    sizes = np.bincount(levels.codes, minlength=len(levels.labels)).tolist()
    rare = rare_subgroups(dict(zip(levels.labels, sizes, strict=True)))
    codes = [len(sizes) if label in rare else code for code, label in enumerate(levels.labels)]
    return Levels([*levels.labels, RARE_LEVELS], np.array(codes)[levels.codes])


def rows_to_arrays(rows: ScoredRows) -> tuple[dict[str, Any], Arrays]:
    """Return the names of any cost columns and subgroups with the warnings, and the arrays."""
    extra = rows.metadata
    counts = {"codes": rows.codes, "groups": rows.groups, "repeats": rows.repeats}
    counts |= {f"by.{place}": levels.codes for place, levels in enumerate(extra.by.values())}
    periods = extra.periods.numbers if extra.periods else {}
    counts |= {f"periods.{kind}": numbers for kind, numbers in periods.items()}
    arrays = {"scores": rows.scores} | ({} if extra.weights is None else {"weights": extra.weights})
    arrays |= {f"costs.{place}": own for place, own in enumerate(extra.cost_columns.values())}
    for part, values in counts.items():
        if values is not None:
            arrays[part] = values.astype(np.min_scalar_type(int(values.max())), copy=False)
    labels = {column: list(levels.labels) for column, levels in extra.by.items()}
    notices = to_json(without_cells(rows.notices))
    time = {"time": extra.periods.column} if extra.periods else {}
    return {"costs": list(extra.cost_columns), "by": labels, "notices": notices} | time, arrays


def rows_from_arrays(
    stored: dict[str, Any], arrays: Arrays, name: str, classes: int, calibrator: Calibrator
) -> ScoredRows:
    """Read the rows whose arrays begin with `name`. Raise ValueError or KeyError if unsound."""
    codes, scores = arrays[f"{name}.codes"], arrays[f"{name}.scores"]
    groups, repeats, weights = (arrays.get(f"{name}.{k}") for k in ("groups", "repeats", "weights"))
    priced = msgspec.convert(stored.get("costs", []), list[str])
    labels = msgspec.convert(stored.get("by", {}), dict[str, list[str]])
    costs = {column: arrays[f"{name}.costs.{place}"] for place, column in enumerate(priced)}
    by = {c: Levels(labels[c], arrays[f"{name}.by.{place}"]) for place, c in enumerate(labels)}
    start = f"{name}.periods."
    numbers = {key[len(start) :]: arrays[key] for key in sorted(arrays) if key.startswith(start)}
    periods = RowPeriods(msgspec.convert(stored["time"], str), numbers) if numbers else None
    fault = f"its {name} rows are malformed"
    for counts in (codes, groups, repeats, *(own.codes for own in by.values()), *numbers.values()):
        require(counts is None or (counts.shape, counts.dtype.kind) == ((len(codes),), "u"), fault)
    for amounts in (weights, *costs.values()):
        if amounts is not None:
            require(amounts.shape == codes.shape and amounts.dtype == np.float64, fault)
            require(np.isfinite(amounts).all() and amounts.min() >= 0, fault)
    shape = (len(codes), classes) if calibrator.positive is None else codes.shape
    require(len(codes) and codes.max() < classes and scores.shape == shape, fault)
    require(scores.dtype.kind == "f" and np.all((scores >= 0) & (scores <= 1)), fault)
    require(all(levels.codes.max() < len(levels.labels) for levels in by.values()), fault)
    if repeats is not None:
        is_sound = repeats.min() > 0 and repeats.sum(dtype=float) < 2**53
        require(is_sound and groups is None and calibrator.positive is not None, fault)
    by = {column: Levels(own.labels, own.codes.astype(np.intp)) for column, own in by.items()}
    notices = msgspec.convert(stored.get("notices", []), tuple[Notice, ...])
    metadata = Metadata(weights, costs, by, periods)
    return ScoredRows(codes, scores, groups, repeats, metadata, notices=notices)
