"""The row count, labels, column types and levels of all partitions together, and samples."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ginigrove.cluster.partitions import Partition, PartitionedTable
from ginigrove.forest.fit.subsample import class_rates
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.drift import PROFILE_ROWS, profile_of
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.labels import Labels, read_labels
from ginigrove.tables.columns.levels import merge_spellings
from ginigrove.tables.columns.parsed import Spellings
from ginigrove.tables.columns.roles import read_amounts
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.limits import MAX_CLASSES
from ginigrove.tables.table import Table, joined_tables, numbered

MOST_LEVELS = 50_000
_POSITION_BITS = 40


@dataclass(frozen=True, eq=False)
class _CollectedTable(Table):
    """Rows of many partitions. The high bits of a position say which."""

    names: Sequence[str] = ()

    def place(self, row: int) -> str:
        number, position = divmod(int(self.positions[row]), 1 << _POSITION_BITS)
        return Table.place(replace(self, source=self.names[number], positions=np.r_[position]), 0)


@dataclass(frozen=True)
class LabelEncoding:
    """The class number of each spelling in the target column, and the rows of each class."""

    column: str
    code_of: dict[str, int]
    counts: NDArray[np.int64]
    weight: str | None = None
    """A column in which 0 leaves a row out."""

    def labelled(self, batches: Iterable[Table]) -> Iterator[tuple[Table, NDArray[np.int32]]]:
        """The rows of each batch that have a label, with their class numbers."""
        for batch in batches:
            spellings = Spellings(batch.frame[self.column])
            codes = spellings.mapped(self.code_of, pl.Int32()).fill_null(-1).to_numpy()
            kept = codes >= 0
            if self.weight is not None and kept.any():
                kept[kept.copy()] = read_amounts(batch.filter(kept), self.weight, "weight") > 0
            if kept.any():
                yield batch.filter(kept), codes[kept]


@dataclass(frozen=True)
class TableSummary:
    table: PartitionedTable
    rows: int
    head: Table
    """No rows: the columns, how they were read, and the warnings from reading every partition."""
    target: str
    spellings: Counter[str]
    """The rows with each text in the target column."""
    types: dict[str, pl.DataType]
    """Of each column that has a value anywhere."""

    def collect(self, size: int, seed: int = 0) -> Table:
        """About `size` rows, with every spelling of a label, or all if they are no more."""
        rates = None
        if size < self.rows and self.spellings:
            counts = np.array(list(self.spellings.values()))
            rates = dict(zip(self.spellings, class_rates(counts, size).tolist(), strict=True))
        draw = {"target": self.target, "rates": rates, "seed": seed}
        tables = list(self.table.gather("Reading rows", _draw_rows, **draw))
        if len(tables) == 1:
            return replace(tables[0], notices=self.head.notices)
        return self.joined([[table] for table in tables])

    def joined(self, parts: Sequence[Sequence[Table]]) -> Table:
        """One table of some batches of each partition, whose rows still know where they were."""
        frames = [_with_types(table.frame, self.types) for own in parts for table in own]
        positions = [
            t.positions + (n << _POSITION_BITS) for n, own in enumerate(parts) for t in own
        ]
        return replace(
            _CollectedTable(**vars(self.head), names=[p.name for p in self.table.partitions]),
            frame=pl.concat(frames, how="vertical_relaxed"),
            source=self.table.name,
            positions=np.concatenate(positions),
        )

    def columns_named(self, names: Iterable[Any]) -> list[str]:
        """The target, then each column that one of `names` stands for, once."""
        found = (self.head.finder().get(str(name)) for name in names if name is not None)
        return list(dict.fromkeys([self.target, *filter(None, found)]))

    def read_labels(
        self, column: str, texts: Iterable[str], classes: Sequence[Label], *, allow_new: bool = True
    ) -> Labels:
        """Some of a column's `texts` as labels, read as they would be in the table."""
        frame = pl.DataFrame([pl.Series(column, list(texts), pl.String)])
        head = self.head
        table = numbered(frame, self.table.name, options=head.options, decimal=head.decimal)
        return read_labels(table, column, classes, allow_new)

    def label_encoding(self, classes: Sequence[Label]) -> LabelEncoding:
        codes = self.read_labels(self.target, self.spellings, classes, allow_new=False).codes
        counts = np.bincount(codes + 1, list(self.spellings.values()), len(classes) + 1)[1:]
        code_of = dict(zip(self.spellings, codes.tolist(), strict=True))
        return LabelEncoding(self.target, code_of, counts.astype(np.int64))

    def sample_notices(
        self, notices: Iterable[Notice], labels: LabelEncoding, rows: int
    ) -> list[Notice]:
        """The warnings from a sample of `rows` rows, less those that a full pass counts again."""
        kept = [
            replace(notice, message=f"In a sample of {rows:,} rows: {notice.message}")
            if notice.code in ("missing_value", "duplicates", "marker_as_class")
            else notice
            for notice in notices
            if notice.code not in ("missing_target", "unparsed_value", "unseen_category", "drift")
        ]
        if gaps := self.rows - int(labels.counts.sum()):
            message = f"Left out {counted(gaps, 'row')} with no label in {quote(self.target)}."
            kept.append(Notice("missing_target", message, self.target, gaps))
        return kept


def copied_cells(batch: Table, wanted: NDArray[np.bool_], columns: Sequence[str]) -> Table:
    """A copy, since a filtered column of text still holds on to the whole batch's bytes."""
    some = replace(batch, frame=batch.frame[list(columns)]).filter(wanted)
    return replace(some, frame=pl.read_ipc(some.frame.write_ipc(None).getvalue()))


def _with_types(frame: pl.DataFrame, types: dict[str, pl.DataType]) -> pl.DataFrame:
    """A column with no value may have been read as any type. Give it that of other partitions."""
    empty = [cells.name for cells in frame if not cells.count() and cells.name in types]
    return frame.with_columns(pl.lit(None, types[name]).alias(name) for name in empty)


def summarise_table(table: PartitionedTable, target: str) -> TableSummary:
    """One pass over the table. Raises `InputError` if partitions disagree on types."""
    summaries = table.gather("Counting rows", _summarise_partition, target=target)
    rows, spellings, heads = 0, Counter[str](), []
    types: dict[str, tuple[pl.DataType, str]] = {}
    for head, own_rows, own_spellings, own_types in summaries:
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
        raise InputError(f"There are no rows in {table.name}. Check that it was saved in full.")
    marks = {head.decimal: head for head in heads if head.decimal}
    if len(marks) > 1:
        raise InputError(
            f"{marks[','].source} has decimal commas, and {marks['.'].source} decimal points. "
            "Save every partition alike."
        )
    notices = dict.fromkeys([*table.notices, *(n for head in heads for n in head.notices)])
    head = replace(next(iter(marks.values()), heads[0]), notices=tuple(notices))
    agreed = {name: kind for name, (kind, _) in types.items()}
    column = head.finder().find(target, "--target")
    return TableSummary(table, rows, head, column, spellings, agreed)


def with_every_level(table: PartitionedTable, schema: Schema, sample: Table) -> Schema:
    """The `schema` of a `sample` of the table, with the levels that only other rows have."""
    counts = {column.name: Counter[str]() for column in schema.used if column.levels}
    if not counts:
        return schema
    for own in table.gather("Listing levels", _count_levels, names=list(counts)):
        _add_levels(counts, own)
    verbatim = {sample.finder().get(name) for name in sample.options.category}
    columns = {column.name: column for column in schema.columns}
    for name, spellings in counts.items():
        mapping = merge_spellings(dict(spellings.most_common(MOST_LEVELS)), name in verbatim)
        column = replace(columns[name], levels=tuple(sorted(set(mapping.values()))), profile=None)
        values = Encoder(Schema((column,), schema.missing)).encode(sample).to_series()
        spread = values.gather_every(len(values) // PROFILE_ROWS + 1)
        columns[name] = replace(column, profile=profile_of(spread))
    return Schema(tuple(columns.values()), schema.missing)


def _summarise_partition(partition: Partition, target: str) -> tuple[Any, ...]:
    """Its head, its number of rows, the counts of its labels and the types of its columns."""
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
            wanted = random.random(batch.rows) < chances.fill_null(0).to_numpy()
            batch = copied_cells(batch, wanted, batch.frame.columns)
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
