"""Warnings about training data that would make a model look better than it is.

The column guards share one measure. Sort the rows by a column, ties in random order, and count
the neighbours whose classes differ. Their share estimates the Gini impurity left once the column
is known. No row is compared with itself, so many levels alone earn a column nothing.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import Notice
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.identifiers import has_id_name
from ginigrove.tables.columns.inference import TypedTable
from ginigrove.tables.columns.labels import Labels
from ginigrove.tables.table import Table
from ginigrove.tables.text import as_text, is_opaque

_MANY_LEVELS = 20

_CELLS_EXAMINED = 3_000_000
_FEWEST_ROWS_EXAMINED = 2_000
# The best honest columns of 20 public tables remove up to 77% of the impurity.
_LEAK_SHARE = 0.88
_LEAK_SHARE_OF_FEW_VALUES = 0.8


class _Neighbours(NamedTuple):
    differ: NDArray[np.bool_]
    """For each pair of neighbours, whether their classes differ."""
    tied: NDArray[np.bool_]
    """Whether their values are equal."""


def data_notices(
    table: Table, typed: TypedTable, labels: Labels, grouped: bool = False
) -> list[Notice]:
    """Return the `leakage` warnings and, unless the rows are `grouped`, any on repeated ids."""
    size = max(_CELLS_EXAMINED // len(typed.schema.columns), _FEWEST_ROWS_EXAMINED)
    rows = np.random.default_rng(0).permutation(table.rows)[:size]
    classes = labels.codes[rows]
    counts = np.bincount(classes)
    expected = len(rows) - float((counts.astype(np.float64) ** 2).sum()) / len(rows)
    leaks: dict[str, Notice] = {}
    repeats: list[tuple[float, str]] = []
    for column, values, is_used in _columns(table, typed, rows):
        neighbours = _neighbours(values, classes)
        if not grouped and (agreement := _agreement(neighbours, has_id_name(column))):
            repeats.append((agreement + has_id_name(column) + (not is_used), column))
        elif is_used and (share := _leak(neighbours, expected, int(np.count_nonzero(counts)))):
            message = (
                f"{quote(column)} alone all but gives the answer (it removes {share:.0%} of the "
                "Gini impurity). If it is not known when you must predict, give "
                f"--drop {quote(column)}."
            )
            leaks.setdefault(column, Notice(Code.LEAKAGE, message, column))
    notices = list(leaks.values())
    if not grouped:
        notices += _repeated_ids(table, repeats)
    return notices


def sparse_levels(features: pl.DataFrame) -> list[Notice]:
    """Warn of categories whose levels are too small for a single tree to learn from."""
    notices = []
    for cells in (cells for cells in features if cells.dtype == pl.Enum):
        counts = np.bincount(cells.to_physical().drop_nulls().to_numpy())
        if len(counts) >= _MANY_LEVELS and 2 * counts[counts <= 2].sum() > counts.sum():
            message = (
                f"{quote(cells.name)} has {len(counts):,} levels in {counts.sum():,} rows, most "
                "of them with one row or two. A split on it looks good by remembering those rows, "
                f"and fails on new ones. Give --drop {quote(cells.name)}."
            )
            notices.append(Notice(Code.SPARSE_LEVELS, message, cells.name, len(counts)))
    return notices


def _columns(
    table: Table, typed: TypedTable, rows: NDArray[np.int64]
) -> Iterator[tuple[str, NDArray[np.generic], bool]]:
    """Sortable values for each feature, and for each column that was left out."""
    for values in typed.features[rows]:
        if values.dtype == pl.String:  # Equal texts may be repeats, but their order means nothing.
            yield values.name, values.hash(0).to_numpy(), False
            continue
        if values.dtype != pl.Float64:
            values = values.to_physical().cast(pl.Int64).fill_null(-(2**63))
        yield typed.schema.origins[values.name], values.to_numpy(), True
    for column in typed.schema.columns:
        if column.kind == "ignored" and not is_opaque(table.frame[column.name].dtype):
            texts = as_text(table.frame[column.name].gather(rows))
            yield column.name, texts.hash(0).to_numpy(), False


def _neighbours(values: NDArray[np.generic], classes: NDArray[np.int32]) -> _Neighbours:
    # The rows come shuffled and any order of ties is blind to class; a stable one is repeatable.
    order = np.argsort(values, kind="stable")
    values, classes = values[order], classes[order]
    tied = (values[1:] == values[:-1]) | (values[:-1] != values[:-1])
    return _Neighbours(classes[1:] != classes[:-1], tied)


def _leak(neighbours: _Neighbours, expected: float, classes: int) -> float | None:
    """Return the share of impurity that a column removes if it suggests a leak, and else None."""
    unavoidable = classes - 1
    if expected - unavoidable < 6:
        return None  # So few rows can line up by chance.
    share = 1 - (np.count_nonzero(neighbours.differ) - unavoidable) / (expected - unavoidable)
    few_values = np.count_nonzero(~neighbours.tied) <= 10 * classes
    return share if share >= (_LEAK_SHARE_OF_FEW_VALUES if few_values else _LEAK_SHARE) else None


def _agreement(neighbours: _Neighbours, named_id: bool) -> float | None:
    """Return how much more often rows share a class within a value than across, for ids only."""
    differ, tied = neighbours
    rows, boundaries = len(tied) + 1, np.flatnonzero(~tied)
    if len(boundaries) < 30 or len(boundaries) > 0.8 * rows:
        return None
    sizes = np.diff(boundaries, prepend=-1, append=len(tied))
    if sizes.max() > 0.1 * rows or sizes[sizes > 1].sum() < (0.2 if named_id else 0.5) * rows:
        return None
    # Each repeated value has one vote on both sides, so that common values cannot tip the scale.
    voters = np.flatnonzero(sizes[:-1] > 1)
    differing = np.bincount(np.cumsum(~tied)[tied], differ[tied], len(sizes))
    across = int(differ[boundaries[voters]].sum())
    surplus = across - float((differing[voters] / (sizes[voters] - 1)).sum())
    if surplus <= 3 * math.sqrt(across) or surplus / across < (0.25 if named_id else 0.6):
        return None
    return surplus / across


def _repeated_ids(table: Table, repeats: list[tuple[float, str]]) -> list[Notice]:
    if not repeats:
        return []
    column = max(repeats)[1]
    count = table.rows - table.frame[column].n_unique()
    message = (
        f"Values of {quote(column)} recur in {counted(count, 'row')}, and rows that share one "
        "tend to share a class, which flatters the figures. If new rows will have new values, "
        f"give --group {quote(column)}, or whichever column says whose row it is."
    )
    return [Notice(Code.DUPLICATES, message, column, count)]
