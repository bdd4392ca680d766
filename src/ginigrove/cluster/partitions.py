"""A table in partitions, each of which a worker reads in batches."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from ginigrove.cluster.connection import Cluster, connected
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import user_path
from ginigrove.runtime.text import counted, printable, quote_some
from ginigrove.tables.io.reading import read_batches
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table

# Dask's to_csv writes 0.part, 1.part and so on. Any other .part may be an unfinished download.
_TABLE_NAME = re.compile(r".*\.(parquet|pq|[ct]sv(\.gz)?)|\d+\.part", re.IGNORECASE)
_BATCH_BYTES, _HEAD_BYTES = 4 << 20, 1 << 16
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Partition:
    number: int
    name: str
    reading: ReadOptions
    hints: Sequence[str]
    source: Any
    """A path, or a Dask partition: delayed here, and a pandas frame on the worker."""
    constants: dict[str, str]
    """Columns that the names of its folders give, as in `year=2024`."""
    like: tuple[str, list[str]] | None = None
    """The name and the columns of the first partition."""

    def batches(self, batch_bytes: int = _BATCH_BYTES) -> Iterator[Table]:
        for batch in read_batches(self.source, self.reading, self.hints, batch_bytes):
            constants = {
                name: pl.lit(None if value == _HIVE_NULL else value, pl.String)
                for name, value in self.constants.items()
                if name not in batch.frame.columns
            }
            batch = replace(batch, frame=batch.frame.with_columns(**constants), source=self.name)
            yield batch if self.like is None else _aligned(batch, *self.like)


@dataclass(frozen=True)
class PartitionedTable:
    cluster: Cluster
    name: str
    partitions: list[Partition]
    notices: tuple[Notice, ...]

    def map(self, work: Callable[..., Any], each: Sequence[Any] = (), **keywords: Any) -> list[Any]:
        """Futures of `work(partition, [its item of each,] **keywords)`, one for each partition."""
        from dask.delayed import delayed

        shared, tasks = self.cluster.share(partial(work, **keywords)), []
        for partition in self.partitions:
            # In a partial, since Dask would search plain arguments for its own objects.
            task = partial(_work_on, replace(partition, source=None), each[partition.number :][:1])
            tasks.append(delayed(task, name="partition", pure=False)(partition.source, shared))
        return self.cluster.client.compute(tasks)

    def gather(self, stage: str, work: Callable[..., Any], **keywords: Any) -> Iterator[Any]:
        """The results of `map`, in order, with progress shown under the name `stage`."""
        return self.cluster.results(self.map(work, **keywords), stage)


@contextmanager
def open_table(
    data: Any, reading: ReadOptions, hints: Sequence[str], client: Any, workers: int | None = None
) -> Iterator[PartitionedTable]:
    """List the partitions and connect. Files whose columns differ are refused at once."""
    name, sources, notices = _find_sources(data)
    partitions = [
        Partition(number, own_name, reading, hints, source, constants)
        for number, (own_name, source, constants) in enumerate(sources)
    ]
    with connected(client, workers) as cluster:
        table = PartitionedTable(cluster, name, partitions, notices)
        if isinstance(partitions[0].source, str):
            (first,) = replace(table, partitions=partitions[:1]).gather("Opening files", _head)
            matched = table.gather("Opening files", _matched, first=first)
            table = replace(table, partitions=list(matched))
        yield table


def _find_sources(data: Any) -> tuple[str, list[tuple[str, Any, Any]], tuple[Notice, ...]]:
    """The table's name, each partition's name, source and constant columns, and any warning."""
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        frames = enumerate(data.to_delayed())
        return "the frame", [(f"partition {number}", frame, {}) for number, frame in frames], ()
    if not isinstance(data, str | os.PathLike) or data == "-":
        raise InputError(
            "Workers read a Dask DataFrame, a folder or a file. Save the table, or make it one "
            "with dask.dataframe.from_pandas."
        )
    path, name = user_path(data), printable(os.fspath(data))
    if not path.exists():
        raise InputError(f"{name} does not exist. Check its path.")
    if not path.is_dir():
        return name, [(name, str(path.absolute()), {})], ()
    files, notices = _list_tables(path, name)
    sources = [
        (printable(str(path / file)), str((path / file).absolute()), _hive_columns(file))
        for file in files
    ]
    return name, sources, notices


def _list_tables(folder: Path, name: str) -> tuple[list[Path], tuple[Notice, ...]]:
    found = [file.relative_to(folder) for file in folder.rglob("*") if file.is_file()]
    # Spark and Dask keep their own records under such names.
    found = [file for file in found if not any(part[0] in "._" for part in file.parts)]
    # Dask writes an empty file for an empty partition that has no header.
    found = [file for file in found if file.suffix != ".part" or (folder / file).stat().st_size]
    found.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
    tables = [file for file in found if _TABLE_NAME.fullmatch(file.name)]
    if not tables:
        raise InputError(f"There is no .parquet or .csv file in {name}. Name another folder.")
    if not (others := sorted(set(found) - set(tables))):
        return tables, ()
    message = f"Left out {counted(len(others), 'file')}, not Parquet or CSV: {quote_some(others)}."
    return tables, (Notice("skipped_file", message, count=len(others)),)


def _hive_columns(file: Path) -> dict[str, str]:
    pairs = (part.partition("=") for part in file.parent.parts)
    return {unquote(name): unquote(value) for name, sign, value in pairs if name and sign}


def _work_on(partition: Partition, own: Sequence[Any], source: Any, work: Any) -> Any:
    return work(replace(partition, source=source), *own)


def _head(partition: Partition) -> Table:
    batch = next(partition.batches(_HEAD_BYTES))
    return replace(batch, frame=batch.frame.head(1), positions=batch.positions[:1])


def _matched(partition: Partition, first: Table) -> Partition:
    """The partition, set to give the columns of `first`. Raises `InputError` if it cannot."""
    names = first.frame.columns
    if partition.number and partition.source.endswith(".part") and first.format == "CSV":
        # Under header_first_partition_only, Dask's later files begin with a row of data.
        reading = replace(partition.reading, no_header=True, header_row=None)
        top = _head(replace(partition, reading=reading)).frame.row(0)
        if 2 * len(set(top) & set(names)) < len(set(names) - set(partition.constants)):
            partition = replace(partition, reading=reading)
    partition = replace(partition, like=(first.source, names))
    _head(partition)
    return partition


def _aligned(batch: Table, first: str, columns: list[str]) -> Table:
    if batch.frame.columns == columns:
        return batch
    if batch.options.no_header and batch.frame.width == len(columns):
        # By position, but for the columns that folders name.
        unnamed = [name for name in batch.frame.columns if name not in columns]
        names = [name for name in columns if name not in batch.frame.columns]
        batch = replace(batch, frame=batch.frame.rename(dict(zip(unnamed, names, strict=True))))
    finder = batch.finder()
    found = [finder.get(name) for name in columns]
    lacking = [name for name, own in zip(columns, found, strict=True) if own is None]
    extra = [name for name in batch.frame.columns if name not in found]
    if lacking or extra or len(set(found)) < len(found):
        fault = f"lacks {quote_some(lacking)}" if lacking else f"also has {quote_some(extra)}"
        raise InputError(
            f"The columns of {batch.source} differ from those of {first}: it {fault}. "
            "Give every partition the same columns."
        )
    frame = batch.frame[[name for name in found if name is not None]]
    frame.columns = columns
    return replace(batch, frame=frame)
