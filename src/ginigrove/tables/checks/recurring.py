"""The columns that say which case a row is, or whose it is, and whether their values recur."""

from collections.abc import Iterable

import polars as pl

from ginigrove.tables.columns.identifiers import (
    has_id_name,
    is_free_text,
    may_name_an_id,
    names_a_person,
    names_a_product_or_place,
    names_row_numbers,
)
from ginigrove.tables.columns.inference import TypedTable
from ginigrove.tables.columns.roles import group_names
from ginigrove.tables.table import Table
from ginigrove.tables.text import is_opaque

_FEWEST_GROUPS, _MOST_ROWS_A_GROUP = 30, 20
_LEAST_SHARING = 0.05  # If a smaller share of rows share an id, no figure is much flattered.
_PLACEHOLDER_SHARE = 0.1


def id_columns(table: Table, typed: TypedTable, dropped: Iterable[str]) -> dict[str, pl.Series]:
    """Return the ids and row numbers among the columns that are not learned from, as text."""
    names = [name for name in dropped if may_name_an_id(name) or names_a_person(name)]
    names += [name for name, kind in typed.schema.kinds.items() if kind == "ignored"]
    found = {n: ids_of(table, n) for n in names if not is_opaque(table.frame[n].dtype)}
    return {name: ids for name, ids in found.items() if ids.count() and not is_free_text(ids)}


def ids_of(table: Table, column: str) -> pl.Series:
    """Return the column as text. A value that very many rows share, such as "guest", is null."""
    ids = group_names(table, column)
    if ids.n_unique() == len(ids) or ids.n_unique() < _FEWEST_GROUPS:
        return ids
    is_usual = pl.len().over(pl.first()) <= _PLACEHOLDER_SHARE * len(ids)
    return ids.to_frame().select(pl.when(is_usual).then(pl.first())).to_series()


def is_serial(ids: pl.Series) -> bool:
    """Whether the ids are consecutive whole numbers, in any order, as any program can add them."""
    numbers = ids.cast(pl.Int64, strict=False)
    if numbers.has_nulls() or numbers.n_unique() < len(ids):
        return False
    return bool(numbers.sort()[-1] - numbers.sort()[0] == len(ids) - 1)


def is_row_number(ids: pl.Series) -> bool:
    """Whether the column only numbers the rows of this file, which says nothing of the cases."""
    return names_row_numbers(ids.name) or (not may_name_an_id(ids.name) and is_serial(ids))


def recurring_id(
    table: Table, typed: TypedTable, ids: dict[str, pl.Series], alike: str | None
) -> str | None:
    """Return the column that identifies each row's customer, if some customers have several rows.

    `ids` are the `id_columns`. `alike` is a column whose rows share a class where they share a
    value. Products and places are passed over, as new rows will have the same ones.
    """
    finder, options = table.finder(), table.options
    insisted = {finder.get(name) for name in (*options.keep, *options.category, *options.number)}
    candidates = {name: own for name, own in ids.items() if not is_row_number(own)}
    for column in typed.schema.used:
        is_named = column.kind == "category" or may_name_an_id(column.name)
        if is_named and names_a_person(column.name):
            candidates[column.name] = ids_of(table, column.name)
    if alike is not None and alike not in ids and alike not in candidates:
        own = ids_of(table, alike)
        if _MOST_ROWS_A_GROUP * own.n_unique() >= table.rows:
            candidates[alike] = own
    recurring = [
        name
        for name, own in candidates.items()
        if name not in insisted and not names_a_product_or_place(name) and _recur(own)
    ]
    return max(
        recurring, key=lambda n: (names_a_person(n), n == alike, has_id_name(n)), default=None
    )


def _recur(ids: pl.Series) -> bool:
    present = ids.drop_nulls()
    has_enough = present.n_unique() >= _FEWEST_GROUPS
    return has_enough and present.is_duplicated().sum() >= _LEAST_SHARING * len(ids)
