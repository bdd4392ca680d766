"""What only all partitions together can tell: the rows, the labels, the types and the levels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.cluster.connection import Cluster
from ginigrove.cluster.partitions import Partition, Parts
from ginigrove.forest.fit.subsample import class_rates
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.drift import PROFILE_ROWS, profile_of
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.labels import read_labels
from ginigrove.tables.columns.levels import merge_spellings
from ginigrove.tables.columns.parsed import Spellings
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.limits import MAX_CLASSES
from ginigrove.tables.table import Table, joined_tables, numbered

MOST_LEVELS = 50_000
_POSITION_BITS = 40


@dataclass(frozen=True, eq=False)
class _PooledTable(Table):
    """Rows of many partitions. The high bits of a position say which."""

    names: Sequence[str] = ()

    def place(self, row: int) -> str:
        number, position = divmod(int(self.positions[row]), 1 << _POSITION_BITS)
        return Table(
            self.frame,
            self.names[number],
            np.array([position]),
            format=self.format,
            details=self.details,
        ).place(0)


@dataclass(frozen=True)
class Labelling:
    """Each spelling's class, settled once so that all partitions agree."""

    column: str
    code_of: dict[str, int]
    counts: NDArray[np.int64]

    def codes(self, batch: Table) -> NDArray[np.int32]:
        """-1 for a row with no label."""
        coded = Spellings(batch.frame[self.column])
        return coded.mapped(self.code_of, pl.Int32()).fill_null(-1).to_numpy()


@dataclass(frozen=True)
class Survey:
    parts: Parts
    rows: int
    head: Table
    """The columns, and how they were read."""
    target: str
    spellings: Counter[str]
    types: dict[str, pl.DataType]
    notices: tuple[Notice, ...]

    def pool(self, cluster: Cluster, size: int, seed: int) -> Table:
        """About `size` rows, with every spelling of a label, or all if they are no more."""
        rates = None
        if size < self.rows and self.spellings:
            counts = np.array(list(self.spellings.values()))
            rates = dict(zip(self.spellings, class_rates(counts, size).tolist(), strict=True))
        work = partial(_draw_rows, target=self.target, rates=rates, seed=seed)
        tables = list(cluster.results(self.parts.map(cluster, work), "Reading rows"))
        if len(tables) == 1:
            return replace(tables[0], notices=self.notices)
        frames = [self._with_agreed_types(table.frame) for table in tables]
        positions = [table.positions + (n << _POSITION_BITS) for n, table in enumerate(tables)]
        pooled: dict[str, Any] = {
            "frame": pl.concat(frames, how="vertical_relaxed"),
            "source": self.parts.name,
            "positions": np.concatenate(positions),
            "notices": self.notices,
        }
        return _PooledTable(**vars(self.head) | pooled, names=[table.source for table in tables])

    def labelling(self, classes: Sequence[Label], missing: Iterable[str] = ()) -> Labelling:
        options = replace(self.head.options, missing=(*self.head.options.missing, *missing))
        texts = pl.DataFrame([pl.Series(self.target, list(self.spellings), pl.String)])
        table = numbered(texts, self.parts.name, options=options, decimal=self.head.decimal)
        codes = read_labels(table, self.target, classes, allow_new=False).codes
        rows = np.array(list(self.spellings.values()))
        counts = np.bincount(codes + 1, rows, len(classes) + 1)[1:].astype(np.int64)
        return Labelling(
            self.target, dict(zip(self.spellings, codes.tolist(), strict=True)), counts
        )

    def restated(self, notices: Iterable[Notice], labelling: Labelling, rows: int) -> list[Notice]:
        """The warnings from a pool of `rows` rows, but for those that a full pass gives better."""
        kept = [
            replace(notice, message=f"In a sample of {rows:,} rows: {notice.message}")
            if notice.code in ("missing_value", "duplicates", "marker_as_class")
            else notice
            for notice in notices
            if notice.code not in ("missing_target", "unparsed_value", "unseen_category", "drift")
        ]
        if gaps := self.rows - int(labelling.counts.sum()):
            message = f"Left out {counted(gaps, 'row')} with no label in {quote(self.target)}."
            kept.append(Notice("missing_target", message, self.target, gaps))
        return kept

    def _with_agreed_types(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(
            [
                cells.cast(self.types[cells.name], strict=False)
                if not cells.count() and cells.name in self.types
                else cells
                for cells in frame
            ]
        )


def survey(cluster: Cluster, parts: Parts, target: str) -> Survey:
    parts = parts.matched(cluster)
    futures = parts.map(cluster, partial(_survey_one, target=target))
    rows, spellings, heads = 0, Counter[str](), []
    types: dict[str, tuple[pl.DataType, str]] = {}
    for head, own_rows, own_spellings, own_types in cluster.results(futures, "Counting rows"):
        rows += own_rows
        spellings.update(own_spellings)
        heads.append(head)
        for name, kind in own_types.items():
            usual, where = types.setdefault(name, (kind, head.source))
            if _family(kind) != _family(usual):
                raise InputError(
                    f"{quote(name)} holds {_family(usual)} in {where}, but {_family(kind)} in "
                    f"{head.source}. Save every partition in one format, with the same types."
                )
    if not rows:
        raise InputError(f"There are no rows in {parts.name}. Check that it was saved in full.")
    marks = {head.decimal: head for head in heads if head.decimal}
    if len(marks) > 1:
        raise InputError(
            f"{marks[','].source} has decimal commas, and {marks['.'].source} decimal points. "
            "Save every partition alike."
        )
    notices = dict.fromkeys([*parts.notices, *(n for head in heads for n in head.notices)])
    head = next(iter(marks.values()), heads[0])
    agreed = {name: kind for name, (kind, _) in types.items()}
    column = head.finder().find(target, "--target")
    return Survey(parts, rows, head, column, spellings, agreed, tuple(notices))


def with_every_level(cluster: Cluster, found: Survey, schema: Schema, pooled: Table) -> Schema:
    """The schema of the `pooled` rows, with the levels that only other rows have."""
    counts = {column.name: Counter[str]() for column in schema.used if column.levels}
    if not counts:
        return schema
    futures = found.parts.map(cluster, partial(_count_levels, names=list(counts)))
    for own in cluster.results(futures, "Listing levels"):
        _add_levels(counts, own)
    verbatim = {pooled.finder().get(name) for name in pooled.options.category}
    columns = {column.name: column for column in schema.columns}
    for name, spellings in counts.items():
        mapping = merge_spellings(dict(spellings.most_common(MOST_LEVELS)), name in verbatim)
        column = replace(columns[name], levels=tuple(sorted(set(mapping.values()))), profile=None)
        values = Encoder(Schema((column,), schema.missing)).encode(pooled).to_series()
        spread = values.gather_every(len(values) // PROFILE_ROWS + 1)
        columns[name] = replace(column, profile=profile_of(spread))
    return Schema(tuple(columns.values()), schema.missing)


def _survey_one(partition: Partition, target: str) -> tuple[Any, ...]:
    rows, spellings = 0, Counter[str]()
    types, notices = dict[str, pl.DataType](), list[Notice]()
    for batch in partition.batches():
        column = batch.finder().find(target, "--target")
        spellings.update(Spellings(batch.frame[column]).counted())
        if len(spellings) > 10 * MAX_CLASSES:
            raise InputError(
                f"{quote(column)} has over {len(spellings) - 1:,} different values, and the limit "
                f"is {MAX_CLASSES:,} classes. Name another column."
            )
        types |= {cells.name: cells.dtype for cells in batch.frame if cells.count()}
        rows += batch.rows
        notices += batch.notices
    head = replace(batch, frame=batch.frame.clear(), positions=np.empty(0, np.int64))
    return replace(head, notices=tuple(notices)), rows, dict(sorted(spellings.items())), types


def _family(kind: pl.DataType) -> str:
    if kind.is_numeric() or kind == pl.Boolean:
        return "numbers"
    if kind in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    return "dates" if kind in (pl.Date, pl.Datetime) else str(kind.base_type()).lower()


def _draw_rows(
    partition: Partition, target: str, rates: dict[str, float] | None, seed: int
) -> Table:
    random, drawn = np.random.default_rng([seed, partition.number]), []
    for batch in partition.batches():
        if rates is not None:
            chances = Spellings(batch.frame[target]).mapped(rates, pl.Float64())
            batch = batch.filter(random.random(batch.rows) < chances.fill_null(0).to_numpy())
            # A filtered column of text still holds on to the whole batch's bytes.
            batch = replace(batch, frame=pl.read_ipc(batch.frame.write_ipc(None).getvalue()))
        drawn.append(batch)
    return joined_tables(drawn)


def _count_levels(partition: Partition, names: list[str]) -> dict[str, Counter[str]]:
    counts = {name: Counter[str]() for name in names}
    for batch in partition.batches():
        frame = batch.narrowed(names).frame
        _add_levels(counts, {cells.name: Spellings(cells).counted() for cells in frame})
    return counts


def _add_levels(counts: dict[str, Counter[str]], more: dict[str, Any]) -> None:
    for name, spellings in more.items():
        counts[name].update(dict(sorted(spellings.items())))
        if len(counts[name]) > 4 * MOST_LEVELS:
            counts[name] = Counter(dict(counts[name].most_common(2 * MOST_LEVELS)))
