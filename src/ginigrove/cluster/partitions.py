"""A table in partitions, each of which a worker reads in batches."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ginigrove.cluster.connection import Cluster, connected
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.files import user_path
from ginigrove.runtime.text import printable
from ginigrove.tables.io.folders import (
    Constants,
    aligned,
    list_tables,
    options_like,
    with_constants,
)
from ginigrove.tables.io.reading import read_batches
from ginigrove.tables.options import ReadOptions
from ginigrove.tables.table import Table

_BATCH_BYTES, _HEAD_BYTES = 4 << 20, 1 << 16


@dataclass(frozen=True)
class Partition:
    number: int
    name: str
    reading: ReadOptions
    hints: Sequence[str]
    source: Any
    """A path, or a Dask partition: delayed here, and a pandas frame on the worker."""
    constants: Constants
    """The columns that the names of its folders give, as in `year=2024`."""
    like: tuple[str, list[str]] | None = None
    """The name and the columns of the first partition."""

    def batches(self, batch_bytes: int = _BATCH_BYTES) -> Iterator[Table]:
        for batch in read_batches(self.source, self.reading, self.hints, batch_bytes):
            batch = replace(with_constants(batch, self.constants), source=self.name)
            yield batch if self.like is None else aligned(batch, *self.like)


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
            # The partition goes in a partial, since Dask would search plain arguments for its own
            # objects.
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
    files, notices = list_tables(path)
    sources = [(printable(str(file)), str(file.absolute()), own) for file, own in files]
    return name, sources, notices


def _work_on(partition: Partition, own: Sequence[Any], source: Any, work: Any) -> Any:
    return work(replace(partition, source=source), *own)


def _head(partition: Partition) -> Table:
    batch = next(partition.batches(_HEAD_BYTES))
    return replace(batch, frame=batch.frame.head(1), positions=batch.positions[:1])


def _matched(partition: Partition, first: Table) -> Partition:
    """Return the partition, set to read the columns of `first`, or else raise `InputError`."""

    def head(reading: ReadOptions) -> Table:
        return _head(replace(partition, reading=reading))

    reading = partition.reading
    if partition.number:
        reading = options_like(first, partition.source, reading, head)
    matched = replace(partition, reading=reading, like=(first.source, first.frame.columns))
    _head(matched)
    return matched
