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
from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.spelling import Label
from ginigrove.runtime.text import counted, quote
from ginigrove.tables.columns.drift import PROFILE_ROWS, profile_of
from ginigrove.tables.columns.encoder import Encoder
from ginigrove.tables.columns.labels import read_labels
from ginigrove.tables.columns.levels import merge_spellings
from ginigrove.tables.columns.parsed import Spellings
from ginigrove.tables.columns.roles import read_amounts
from ginigrove.tables.columns.schema import Schema
from ginigrove.tables.limits import MAX_CLASSES
from ginigrove.tables.table import POSITION_BITS, Table, joined_tables, numbered
from ginigrove.workflow.inputs.counts import check_case_total, read_counts
from ginigrove.workflow.predict.batches import refuse_no_rows

MOST_LEVELS = 50_000


@dataclass(frozen=True)
class LabelEncoding:
    """The class number of each spelling in the target column, and the rows of each class."""

    column: str
    code_of: dict[str, int]
    counts: NDArray[np.int64]
    weight: str | None = None
    """A column in which 0 leaves a row out."""
    count: str | None = None
    """A column that says how many cases each row stands for. `counts` are then of cases."""

    def divide(self, batch: Table) -> tuple[Table, NDArray[np.int32], Table]:
        """Return the batch's labelled cases, their class codes, and its rows that have no label."""
        spellings = Spellings(batch.frame[self.column])
        codes = spellings.mapped(self.code_of, pl.Int32()).fill_null(-1).to_numpy()
        rows, others = batch.filter(codes >= 0), batch.filter(codes < 0)
        codes = codes[codes >= 0]
        if self.weight is not None and rows.rows:
            has_weight = read_amounts(rows, self.weight, "weight") > 0
            rows, codes = rows.filter(has_weight), codes[has_weight]
        if self.count is not None and rows.rows:
            cases = np.repeat(np.arange(rows.rows), read_counts(rows, self.count).astype(np.intp))
            rows, codes = rows.take(cases), codes[cases]
        return rows, codes, others

    def labelled(self, batches: Iterable[Table]) -> Iterator[tuple[Table, NDArray[np.int32]]]:
        """Yield the labelled cases of each batch that has any, with their class codes."""
        for rows, codes, _ in map(self.divide, batches):
            if rows.rows:
                yield rows, codes


@dataclass(frozen=True)
class TableSummary:
    table: PartitionedTable
    rows: int
    head: Table
    """A table of no rows, with the columns, how they were read, and every partition's warnings."""
    target: str
    spellings: Counter[str]
    """The number of rows with each text in the target column."""
    types: dict[str, pl.DataType]
    """The type of each column that has a value in any partition."""

    def collect(self, size: int, seed: int = 0) -> Table:
        """Fetch about `size` rows with every spelling of a label, or all if there are no more."""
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
        """Join some batches of each partition into one table, whose rows keep their places."""
        frames = [_with_types(table.frame, self.types) for own in parts for table in own]
        positions = [t.positions + (n << POSITION_BITS) for n, own in enumerate(parts) for t in own]
        return replace(
            self.head,
            files=[partition.name for partition in self.table.partitions],
            frame=pl.concat(frames, how="vertical_relaxed"),
            source=self.table.name,
            positions=np.concatenate(positions),
        )

    def columns_named(self, names: Iterable[Any]) -> list[str]:
        """List the target, and then each column that one of `names` stands for, with no repeats."""
        found = (self.head.finder().get(str(name)) for name in names if name is not None)
        return list(dict.fromkeys([self.target, *filter(None, found)]))

    def label_encoding(self, classes: Sequence[Label]) -> LabelEncoding:
        """Match each spelling in the target column to one of the `classes`."""
        head = self.head
        frame = pl.DataFrame([pl.Series(self.target, list(self.spellings), pl.String)])
        table = numbered(frame, self.table.name, options=head.options, decimal=head.decimal)
        codes = read_labels(table, self.target, classes, allow_new=False).codes
        counts = np.bincount(codes + 1, list(self.spellings.values()), len(classes) + 1)[1:]
        code_of = dict(zip(self.spellings, codes.tolist(), strict=True))
        return LabelEncoding(self.target, code_of, counts.astype(np.int64))

    def with_cases(self, labels: LabelEncoding, count: str) -> LabelEncoding:
        """Make each row stand for as many cases as the column `count` says. This takes a pass."""
        cases = sum(self.table.gather("Counting cases", _count_cases, labels=labels, count=count))
        check_case_total(count, np.sum(cases))
        return replace(labels, counts=np.asarray(cases, np.int64), count=count)

    def sample_notices(
        self, notices: Iterable[Notice], labels: LabelEncoding, rows: int
    ) -> list[Notice]:
        """Return a sample's warnings, except those that a pass over the whole table repeats."""
        kept = [
            notice.headed(f"In a sample of {rows:,} rows: ")
            if notice.code in (Code.MISSING_VALUE, Code.DUPLICATES, Code.MARKER_AS_CLASS)
            else notice
            for notice in notices
            if notice.code
            not in (Code.MISSING_TARGET, Code.UNPARSED_VALUE, Code.UNSEEN_CATEGORY, Code.DRIFT)
        ]
        if gaps := self.rows - int(labels.counts.sum()):
            message = f"Left out {counted(gaps, 'row')} with no label in {quote(self.target)}."
            kept.append(Notice(Code.MISSING_TARGET, message, self.target, gaps))
        return kept


def copied_cells(batch: Table, wanted: NDArray[np.bool_], columns: Sequence[str]) -> Table:
    """Copy the `wanted` rows of these columns. Filtering alone would hold on to all of the text."""
    some = replace(batch, frame=batch.frame[list(columns)]).filter(wanted)
    return replace(some, frame=pl.read_ipc(some.frame.write_ipc(None).getvalue()))


def _with_types(frame: pl.DataFrame, types: dict[str, pl.DataType]) -> pl.DataFrame:
    """Give each column that has no value here the type that it has in other partitions."""
    empty = [cells.name for cells in frame if not cells.count() and cells.name in types]
    return frame.with_columns(pl.lit(None, types[name]).alias(name) for name in empty)


def summarise_table(table: PartitionedTable, target: str) -> TableSummary:
    """Count the rows and labels in one pass. Raise `InputError` if partitions disagree on types."""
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
    refuse_no_rows(rows, table.name)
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
    """Add to the `schema` of a `sample` the levels that only other rows of the table have."""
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
    """Return the partition's head, its number of rows, its label counts and its column types."""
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


def _count_cases(partition: Partition, labels: LabelEncoding, count: str) -> NDArray[np.float64]:
    cases = np.zeros(len(labels.counts))
    for rows, codes in labels.labelled(partition.batches()):
        cases += np.bincount(codes, read_counts(rows, count), len(cases))
    return cases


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
